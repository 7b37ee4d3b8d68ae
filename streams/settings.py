"""Every setting of the services. Each is an option, a SLOPESTREAM_* variable and a key in a TOML file."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ByteSize, ConfigDict, Field, SecretStr, field_validator

from recsys_core.config import Config


class Source(BaseModel):
    """Someone else's topic, which is only read, and how its messages become events."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    topic: str
    type: Literal["rating", "interaction", "delete", "forget_user", "item"] = "rating"
    fields: dict[str, str] = Field({}, description="Our field name to the message's field name.")
    expression: str | None = Field(None, description="JMESPath that gives zero or more events.")


class Settings(Config):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    redis: SecretStr | None = Field(None, description="Redis URL. Without it, the embedded server is used.")
    namespace: str = Field(
        "slopestream", pattern=r"^[A-Za-z0-9_.-]{1,64}$", description="Prefix of all keys."
    )
    data_dir: Path = Field(Path(".slopestream"), description="Folder of the embedded Redis.")

    kafka: str | None = Field(None, description="Kafka brokers as HOST:PORT, separated by commas.")
    topic: str = Field("ratings", description="Slopestream's own topic.")
    create_topic: bool = Field(False, description="Create the topic if missing. The default one always is.")
    sources: list[Source] = Field([], description="Read-only topics, with their mappings.")
    kafka_tls: bool = Field(False, description="Connect to Kafka over TLS.")
    kafka_ca_file: Path | None = Field(None, description="CA certificates for Kafka. Implies TLS.")
    kafka_cert_file: Path | None = Field(None, description="Client certificate for Kafka. Implies TLS.")
    kafka_key_file: Path | None = Field(None, description="Key of that client certificate.")
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="SASL mechanism, used when a user name is set."
    )
    kafka_username: str | None = Field(None, description="SASL user name.")
    kafka_password: SecretStr | None = Field(None, description="SASL password.")
    kafka_session_timeout: float = Field(
        10, gt=0, description="Seconds until a silent ingest process loses its partitions."
    )

    host: str = Field("127.0.0.1", description="Address to listen on. Any but loopback needs an API key.")
    port: int = Field(8000, ge=0, le=65535, description="HTTP port.")
    api_key: SecretStr | None = Field(None, description="Key that may query and write over HTTP.")
    read_key: SecretStr | None = Field(None, description="Key that may only query.")

    memory_limit: ByteSize | None = Field(
        None, description="A worker's memory, such as 4GB. By default what the machine or container has."
    )
    log_limit: ByteSize = Field(
        ByteSize(32 * 2**20), description="Events not yet written back that Redis holds before writers wait."
    )
    lease_seconds: float = Field(5, gt=0, description="Seconds until a silent lease holder is replaced.")

    @field_validator("kafka")
    @classmethod
    def _check_brokers(cls, brokers: str | None) -> str | None:
        if brokers and "/" in brokers:
            raise ValueError("write HOST:PORT, with no scheme or path")
        return brokers

    def config(self) -> Config:
        """The part that the model takes."""
        return Config(**{name: getattr(self, name) for name in Config.model_fields})
