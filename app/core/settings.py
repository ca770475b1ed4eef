"""Configuration from environment variables."""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from app.core.access import Access
from models.i18n.language import SOURCE_LANGUAGE, validate_locale


def _get_default_data_dir() -> Path:
    # Postgres does not run as root, and its user cannot enter root's home directory.
    return Path("/var/lib/meterhound") if os.geteuid() == 0 else user_data_path("meterhound")


def _split_list(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _validate_currency(code: str) -> str:
    from babel.numbers import is_currency

    if not is_currency(code.upper()):
        raise ValueError(f"currency must be an ISO 4217 code, such as EUR, not {code!r}")
    return code.upper()


class Settings(BaseSettings):
    """The configuration. Each field is read from `METERHOUND_` plus its uppercase name."""

    model_config = SettingsConfigDict(
        env_prefix="METERHOUND_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: str | None = None
    data_dir: Path = Field(default_factory=_get_default_data_dir)
    postgres_bin: Path | None = None
    dask_scheduler: str | None = None
    rate_limit: str = Field("3000/second", pattern=r"^[1-9]\d*/(second|minute|hour)$")
    metrics_token: SecretStr | None = None
    webhook_networks: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_split_list)] = []
    log_level: Literal["info", "warning", "error"] = "info"
    tile_url: str | None = Field(None, pattern=r"^https?://(\{s\}\.)?[\w.-]+(:\d+)?/\S+$")
    tile_attribution: str = ""
    time_zone: ZoneInfo | None = None
    language: Annotated[str, AfterValidator(validate_locale)] = SOURCE_LANGUAGE
    currency: Annotated[str, AfterValidator(_validate_currency)] | None = None
    # Plain HTTP would expose the client secret and the signing keys, except on loopback.
    oidc_issuer: str | None = Field(
        None, pattern=r"^(https://\S+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/\S*)?)$"
    )
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: Annotated[list[str], NoDecode, BeforeValidator(_split_list)] = ["profile", "email"]
    oidc_groups_claim: str = "groups"
    oidc_groups: dict[str, Access] = {}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Omit the unused file sources, which would double the time of construction."""
        return init_settings, env_settings

    @model_validator(mode="after")
    def _validate_oidc(self) -> Self:
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise ValueError("set METERHOUND_OIDC_ISSUER and METERHOUND_OIDC_CLIENT_ID together")
        return self

    def for_demo(self) -> Settings:
        """Return settings for a separate embedded database, which isolates the simulated data."""
        return self.model_copy(update={"database_url": None, "data_dir": self.data_dir / "demo"})


def get_configured_time_zone() -> ZoneInfo | None:
    """Return `Settings().time_zone`."""
    return _get_settings_for("METERHOUND_TIME_ZONE").time_zone


def get_configured_currency() -> str | None:
    """Return `Settings().currency`."""
    return _get_settings_for("METERHOUND_CURRENCY").currency


def _get_settings_for(variable: str) -> Settings:
    """Return settings that are current in `variable`. They are parsed once per value of it."""
    return _parse_settings(variable, os.environ.get(variable))


@cache
def _parse_settings(variable: str, value: str | None) -> Settings:
    return Settings()
