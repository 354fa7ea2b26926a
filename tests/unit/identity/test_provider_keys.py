"""Sign-in while the provider is down, hangs or changes its keys."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from bulkheads.identity import provider_keys
from bulkheads.identity.verify import BadToken, ProviderDown, UserVerifier
from bulkheads.settings import Settings
from tests.stand_ins.provider import ISSUER, jwk, private_key


class Service:
    """A verifier, and the clock by which it fetches keys."""

    def __init__(self, provider):
        self.provider, self.now = provider, 0
        self.verifier = UserVerifier(Settings.only(oidc_jwks_url=provider.url, oidc_issuer=ISSUER))
        self.keys = self.verifier._oidc._keys

    async def user(self, key_id="one", **more):
        token = self.provider.token(key_id=key_id, **more)
        return (await self.verifier.check({"authorization": f"Bearer {token}"})).user

    async def strangers(self, count):
        """What is said to tokens that arrive together, each with a key id of its own."""
        asking = (self.user(f"unknown-{n}", key=private_key("one")) for n in range(count))
        return {str(each) for each in await asyncio.gather(*asking, return_exceptions=True)}

    @property
    def fetch(self):
        return self.keys._fetch

    async def settle(self):
        if self.fetch:
            await asyncio.wrap_future(self.fetch)


@pytest.fixture
def service(provider, monkeypatch):
    for name in ("_TIMEOUT_SECONDS", "_PATIENCE_SECONDS"):
        monkeypatch.setattr(provider_keys, name, 30)  # a test ends each hang itself
    service = Service(provider)
    monkeypatch.setattr(provider_keys, "monotonic", lambda: service.now)
    return service


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (None, ""),
        (503, ""),
        (200, "<html>Maintenance</html>"),
        (200, '{"error": "busy"}'),
        (200, '{"keys": []}'),
        (200, '{"keys": [{"kid": "one"}]}'),
    ],
)
async def test_ten_minutes_down_sign_nobody_out(service, provider, status, body, caplog):
    await service.user()
    provider.status, provider.body = status, body
    for second in range(300, 901, 5):
        service.now = second
        assert await service.user() == "ann"
        await service.settle()
    assert provider.fetches == 1 + 61  # every ten seconds
    assert "gave no key set" in caplog.text

    provider.publish(jwk("two"))
    service.now += 10
    await service.user()
    await service.settle()
    assert await service.user("two") == "ann"
    with pytest.raises(BadToken, match="not valid"):
        await service.user()


async def test_a_hanging_provider_holds_no_known_key_and_none_of_the_loops_threads(
    service, provider, monkeypatch
):
    await service.user()
    provider.answering.clear()
    with ThreadPoolExecutor(1) as only_thread:
        monkeypatch.setattr(asyncio.get_running_loop(), "_default_executor", only_thread)
        service.now = 300
        strangers = asyncio.create_task(service.strangers(5))
        while provider.fetches < 2:
            await asyncio.sleep(0.01)
        for second in range(330, 931, 60):
            service.now = second
            assert await service.user() == "ann"
            assert not service.fetch.done()
        assert not strangers.done()
        provider.answering.set()
        assert await strangers == {"The token is not valid."}
    assert provider.fetches == 2


async def test_once_a_fetch_has_failed_a_known_key_does_not_wait_for_the_next(service, provider):
    await service.user()
    provider.status, service.now = 503, 300
    await service.user()
    provider.answering.clear()
    service.now = 310
    finding = asyncio.create_task(service.keys.find("one"))
    await asyncio.sleep(0)
    assert finding.done()
    assert not service.fetch.done()


async def test_an_unknown_key_stops_waiting_for_a_hanging_provider(service, provider, monkeypatch):
    provider.answering.clear()
    monkeypatch.setattr(provider_keys, "_TIMEOUT_SECONDS", 0.01)
    with pytest.raises(BadToken, match="cannot be fetched"):
        await service.user()
    assert not service.fetch.done()


async def test_a_request_that_gives_up_does_not_end_the_fetch_for_others(service, provider):
    provider.answering.clear()
    leaving, staying = (asyncio.create_task(service.user()) for _ in range(2))
    await asyncio.sleep(0)
    leaving.cancel()
    provider.answering.set()
    assert await staying == "ann"


async def test_unknown_key_ids_share_one_fetch_in_ten_seconds(service, provider):
    for second, fetches in [(0, 1), (9, 1), (10, 2), (19, 2)]:
        service.now = second
        assert await service.strangers(10) == {"The token is not valid."}
        assert provider.fetches == fetches


async def test_a_new_key_works_at_its_first_use(service, provider):
    await service.user()
    provider.publish(jwk("one"), jwk("two"))
    service.now = 10
    assert [await service.user("two"), await service.user("one")] == ["ann", "ann"]


async def test_a_withdrawn_key_is_refused_after_five_minutes(service, provider):
    await service.user()
    provider.publish(jwk("two"))
    service.now = 299
    assert (await service.user(), provider.fetches) == ("ann", 1)
    service.now = 300
    with pytest.raises(BadToken, match="not valid"):
        await service.user()


async def test_a_service_that_started_during_an_outage_recovers(service, provider):
    provider.status = 503
    with pytest.raises(BadToken, match="cannot be fetched"):
        await service.user()
    provider.status, service.now = 200, 10
    assert await service.user() == "ann"


async def test_readiness_fetches_the_keys_until_it_has_some_and_then_never(service, provider):
    provider.status = 503
    for second, fetches in [(0, 1), (9, 1), (10, 2)]:
        service.now = second
        assert (await service.verifier.is_ready(), provider.fetches) == (False, fetches)
    provider.status, service.now = 200, 20
    assert await service.verifier.is_ready()
    provider.status, service.now = 503, 900
    assert (await service.verifier.is_ready(), provider.fetches) == (True, 3)


async def test_during_an_outage_only_a_token_that_may_be_good_is_told_to_wait(service, provider):
    await service.user()
    provider.status, service.now = 503, 10
    with pytest.raises(ProviderDown):
        await service.user("two")
    header, _, signature = provider.token(key_id="two").split(".")
    for token in [
        f"{header}.bm90IEpTT04.{signature}",
        provider.token(key_id="two", exp=None),
        jwt.encode({"iss": ISSUER, "sub": "ann", "exp": 2**32}, private_key("one"), "RS256"),
        provider.token(key=private_key("two")),
    ]:
        with pytest.raises(BadToken, match="not valid"):
            await service.verifier.check({"authorization": f"Bearer {token}"})
