"""The settings of `kafka_auth`."""

from pydantic import Field

from levbag.config.section import ConfigSection


class MskIamConfig(ConfigSection):
    """How to log in to Amazon MSK with IAM."""

    region: str = Field(pattern=r"^[a-z]{2,}(-[a-z]+)+-[0-9]+$")
    """The cluster's AWS region, such as `eu-west-1`."""


class KafkaAuthConfig(ConfigSection):
    """Logins that need more than librdkafka's properties."""

    aws_msk_iam: MskIamConfig | None = None
    """Log in to Amazon MSK with the process's AWS identity. Install `levbag[aws]` first."""
