"""The same brokers, TLS and SASL settings in the words of each client library."""

import ssl
from typing import Any

from streams.errors import SlopestreamError
from streams.settings import Settings


def confluent_options(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap.servers": settings.kafka,
        "client.id": "slopestream",
        "security.protocol": _protocol(settings),
        "allow.auto.create.topics": False,  # merely asking about a topic would create it
        "reconnect.backoff.max.ms": 1000,
        "log_level": 0,  # failures are raised, not printed
    }
    if _uses_tls(settings):
        _tls_context(settings)  # for its clear error about a bad file
        options["ssl.ca.location"] = str(settings.kafka_ca_file or "probe")
    if settings.kafka_cert_file:
        options["ssl.certificate.location"] = str(settings.kafka_cert_file)
        options["ssl.key.location"] = str(settings.kafka_key_file or settings.kafka_cert_file)
    return options | _login(settings, "sasl.mechanism", "sasl.username", "sasl.password")


def aiokafka_options(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap_servers": [broker.strip() for broker in (settings.kafka or "").split(",")],
        "client_id": "slopestream",
        "security_protocol": _protocol(settings),
        "ssl_context": _tls_context(settings) if _uses_tls(settings) else None,
    } | _login(settings, "sasl_mechanism", "sasl_plain_username", "sasl_plain_password")


def _uses_tls(settings: Settings) -> bool:
    return bool(settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file)


def _protocol(settings: Settings) -> str:
    transport = "SSL" if _uses_tls(settings) else "PLAINTEXT"
    return f"SASL_{transport}" if settings.kafka_username else transport


def _login(settings: Settings, mechanism: str, user: str, password: str) -> dict[str, str]:
    if not settings.kafka_username and not settings.kafka_password:
        return {}
    if not settings.kafka_username or not settings.kafka_password:
        raise SlopestreamError("SASL needs both --kafka-username and SLOPESTREAM_KAFKA_PASSWORD.")
    return {
        mechanism: settings.kafka_sasl_mechanism,
        user: settings.kafka_username,
        password: settings.kafka_password.get_secret_value(),
    }


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    except OSError as error:
        raise SlopestreamError(
            f"Cannot load --kafka-ca-file, --kafka-cert-file or --kafka-key-file: {error}"
        ) from None
    return context
