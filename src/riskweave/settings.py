"""Where state lives. Each field is read from the environment variable `RISKWEAVE_<FIELD>`."""

from pathlib import Path

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """The defaults need no server: everything is a file under `home`."""

    model_config = SettingsConfigDict(env_prefix="RISKWEAVE_", env_ignore_empty=True, frozen=True)

    home: Path = Field(Path(".riskweave"), validate_default=True)
    store_url: str | None = Field(None, pattern="^postgres(ql)?://", repr=False)
    redis_url: str | None = Field(None, pattern="^rediss?://", repr=False)
    mlflow_url: str | None = Field(None, repr=False)
    retention_days: int = Field(400, ge=100)  # the floor is above the 97 days that features look back
    tokens_file: Path | None = None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    def folder(self, name: str) -> Path:
        """A folder under `home`. It holds customers' data, so only its owner may enter it."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.home / name
        path.mkdir(mode=0o700, exist_ok=True)
        return path

    def environment(self) -> dict[str, str]:
        """The variables that give a child process these settings. An empty one hides what it would inherit."""
        return {f"RISKWEAVE_{name.upper()}": str(value or "") for name, value in self.model_dump().items()}
