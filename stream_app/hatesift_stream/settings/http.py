"""Where the API, the desk, the metrics and the health checks are served."""

from pydantic import Field, SecretStr

from hatesift_stream.settings.section import Section


class HttpSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    metrics_port: int = Field(9464, ge=0, le=65535)
    public_url: str | None = None
    token: SecretStr | None = None
    stall_seconds: float = Field(60, gt=0)
