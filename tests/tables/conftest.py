import pytest

from riskweave.errors import InvalidInput
from riskweave.tables.options import ReadOptions
from riskweave.tables.reading import read_dataset


@pytest.fixture
def read(tmp_path_factory):
    """Reads a new folder of files, each given as text, bytes or a frame (for Parquet)."""

    def read(files, **options):
        folder = tmp_path_factory.mktemp("data")
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                content.write_parquet(path)
        return read_dataset(folder, ReadOptions(**options))

    return read


@pytest.fixture
def refusal(read):
    """The message that reading the files is refused with."""

    def refusal(files, **options):
        with pytest.raises(InvalidInput) as caught:
            read(files, **options)
        return str(caught.value)

    return refusal
