"""`background: true`: the client asks again until the response has ended."""

import openai
import pytest
from openai.types.responses import Response

from anyport.server.endpoints.background import MAX_RUNNING
from tests.support.http import eventually
from tests.support.script import Refused, Say
from tests.support.sdks.responses import client, create


def read(proxy, response):
    found = client(proxy.url).responses.retrieve(response.id)
    return Response.model_validate(found.to_dict(), strict=True)


def ended(proxy, response):
    eventually(lambda: read(proxy, response).status != "in_progress")
    return read(proxy, response)


@pytest.mark.parametrize("spoken", ["chat", "responses"])
def test_it_is_queued_then_completed_and_can_be_continued(proxy_for, scripted, spoken):
    backend = scripted(spoken)
    proxy = proxy_for(backend)
    queued = create(proxy.url, input="Hi", background=True)
    assert (queued.status, queued.background, queued.output) == ("queued", True, [])

    done = ended(proxy, queued)
    assert (done.id, done.status, done.output_text) == (queued.id, "completed", "Hello.")
    assert "background" not in backend.last.body
    create(proxy.url, input="More", previous_response_id=queued.id)
    assert [text for _, text in backend.last.texts] == ["Hi", "Hello.", "More"]


def test_a_failure_is_told_in_the_response(proxy, backend):
    backend.script(Refused("Slow down.", 429))
    failed = ended(proxy, create(proxy.url, input="Hi", background=True))
    assert (failed.status, failed.error.code) == ("failed", "rate_limit_exceeded")
    assert "Slow down." in failed.error.message


def test_cancelling_or_deleting_ends_the_backend_request(proxy, backend):
    backend.respond = lambda seen: Say("Late.", delay=60)
    first, second = [create(proxy.url, input="Hi", background=True) for _ in range(2)]
    eventually(lambda: len(backend.seen) == 2)
    assert read(proxy, first).status == "in_progress"

    responses = client(proxy.url).responses
    assert responses.cancel(first.id).status == read(proxy, first).status == "cancelled"
    responses.delete(second.id)
    eventually(lambda: backend.abandoned == 2)
    with pytest.raises(openai.NotFoundError):
        read(proxy, second)


def test_only_so_many_run_at_once(proxy, backend):
    backend.respond = lambda seen: Say("Late.", delay=60)
    body = {"input": "Hi", "background": True}
    statuses = [proxy.post("/v1/responses", body).status for _ in range(MAX_RUNNING + 1)]
    assert statuses == [200] * MAX_RUNNING + [429]


@pytest.mark.parametrize("option", [{"store": False}, {"stream": True}])
def test_a_reply_that_could_not_be_asked_for_again_comes_at_once(proxy, option):
    assert create(proxy.url, input="Hi", background=True, **option).output_text == "Hello."
