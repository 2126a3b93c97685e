"""State that an earlier release wrote still opens, and still gives the decisions that it gave.

The files of a released format are never rewritten. A new format gets a new folder, from `record.py`.
"""

import json
import lzma
import tarfile
from pathlib import Path

import pytest
from traffic import ask

from riskweave.registry.models import CHAMPION, Registry


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format-*")), ids=lambda folder: folder.name)
def test_a_stored_bundle_and_store_give_their_recorded_decisions(folder, untrained, serving, tmp_path):
    with tarfile.open(folder / "bundle.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (untrained.settings.folder("store") / "store.db").write_bytes(
        lzma.decompress((folder / "store.db.xz").read_bytes())
    )
    registry = Registry(untrained.settings)
    run_id = registry.start_run("payments", {})
    registry.register("payments", run_id, tmp_path / "bundle", fingerprint="", gate="pass", summary={})
    registry.move("payments", CHAMPION, 1, why="")
    recorded, service = json.loads((folder / "recorded.json").read_bytes()), serving(untrained)

    assert service.feed(0, 100)[0] == recorded["logged"]
    decisions = ask(service, **recorded["request"])
    assert [one["score"] for one in decisions] == pytest.approx([one["score"] for one in recorded["answer"]], abs=1e-4)
    for name in ("decision_id", "time", "decision"):
        assert [one[name] for one in decisions] == [one[name] for one in recorded["answer"]]
