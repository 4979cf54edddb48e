"""Tokens for SASL's OAUTHBEARER: from an OAuth server, from AWS IAM, or from a file that something else renews."""

import asyncio
import time
from abc import abstractmethod
from pathlib import Path
from urllib.parse import quote_plus

import aiohttp
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError
from yarl import URL

from hatesift_files.extras import require_extra
from hatesift_models.errors import HatesiftError
from hatesift_stream.loopback import is_loopback
from hatesift_stream.settings.kafka import BrokerSettings

_FETCH_SECONDS = 8  # less than a command waits for the broker, so that it can name this as the cause
_REUSED_SHARE = 0.5  # of a token's life: a broker may end a connection when its token expires


def token_provider(settings: BrokerSettings) -> AbstractTokenProvider:
    sources = (settings.broker_token_url, settings.broker_token_path, settings.broker_aws_region)
    if sum(map(bool, sources)) != 1:
        raise HatesiftError(
            "OAUTHBEARER needs one of the settings broker_token_url, broker_token_path and broker_aws_region."
        )
    if settings.broker_token_url:
        return _FromServer(settings, settings.broker_token_url)
    if settings.broker_token_path:
        return _FromFile(settings, settings.broker_token_path)
    return _FromAws(settings)


class _Provider(AbstractTokenProvider):  # type: ignore[misc]
    """aiokafka asks for a token for each connection, and after a `KafkaConnectionError` it asks again."""

    def __init__(self, settings: BrokerSettings) -> None:
        self._extensions = settings.broker_token_extensions or {}
        self._token = ""
        self._reused_until = 0.0

    async def token(self) -> str:
        if time.monotonic() >= self._reused_until:
            try:
                self._token, seconds = await asyncio.wait_for(self._fetch(), _FETCH_SECONDS)
            except (HatesiftError, OSError, aiohttp.ClientError) as error:
                raise KafkaConnectionError(f"no token: {str(error) or type(error).__name__}") from None
            self._reused_until = time.monotonic() + seconds * _REUSED_SHARE
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions

    @abstractmethod
    async def _fetch(self) -> tuple[str, float]:
        """A token, and the seconds for which it is known to be good."""


class _FromServer(_Provider):
    """OAuth's client credentials grant: RFC 6749, section 4.4."""

    def __init__(self, settings: BrokerSettings, url: str) -> None:
        super().__init__(settings)
        if not _is_confidential(url):
            raise HatesiftError("Bad setting broker_token_url: give an https URL, since the password is sent to it.")
        if not (settings.broker_username and settings.broker_password):
            raise HatesiftError(
                "broker_token_url needs the client's id and secret as broker_username and broker_password."
            )
        self._url = url
        client = quote_plus(settings.broker_username)
        secret = quote_plus(settings.broker_password.get_secret_value())
        self._headers = {"Authorization": aiohttp.encode_basic_auth(client, secret), "Accept": "application/json"}
        self._form = {"grant_type": "client_credentials"}
        if settings.broker_token_scope:
            self._form["scope"] = settings.broker_token_scope

    async def _fetch(self) -> tuple[str, float]:
        async with (
            aiohttp.ClientSession(headers=self._headers, trust_env=True) as session,
            session.post(self._url, data=self._form, allow_redirects=False) as response,
        ):
            if response.status != 200:
                raise HatesiftError(f"the server at broker_token_url answered {response.status}")
            try:
                answer = await response.json(content_type=None)
                return str(answer["access_token"]), float(answer.get("expires_in") or 0)
            except (ValueError, TypeError, KeyError):
                raise HatesiftError("the server at broker_token_url gave no access_token") from None


class _FromFile(_Provider):
    def __init__(self, settings: BrokerSettings, path: Path) -> None:
        super().__init__(settings)
        self._path = path

    async def _fetch(self) -> tuple[str, float]:
        return self._path.read_text("utf-8-sig", errors="replace").strip(), 0


class _FromAws(_Provider):
    """For Amazon MSK, signed with the credentials that AWS's own tools would find."""

    def __init__(self, settings: BrokerSettings) -> None:
        super().__init__(settings)
        require_extra("msk", "The setting broker_aws_region")
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

        self._sign = MSKAuthTokenProvider.generate_auth_token
        self._region = settings.broker_aws_region

    async def _fetch(self) -> tuple[str, float]:
        try:
            token, _ = await asyncio.to_thread(self._sign, self._region)
        except Exception as error:  # each source of credentials has errors of its own
            raise HatesiftError(f"no AWS credentials were found to sign with ({type(error).__name__})") from None
        return token, 0  # the credentials may expire before the signature does


def _is_confidential(url: str) -> bool:
    try:
        address = URL(url)
    except ValueError:
        return False
    return address.scheme == "https" or (address.scheme == "http" and is_loopback(address.host or ""))
