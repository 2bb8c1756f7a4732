"""What a Messages client expects of a reply, and llama.cpp does not give by itself."""

import pytest

from tests.e2e.support import models
from tests.support.sdks.messages import client

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"]),
]
COUNTING = [
    {"role": "user", "content": "Count from one to six in words."},
    {"role": "assistant", "content": "one, two,"},
]


@pytest.fixture(scope="module")
def server():
    with models.llama_cpp() as running:
        yield running


@pytest.fixture
def count_on(server, start_proxy, stream):
    messages = client(start_proxy(*server.flags).url).messages
    usual = {"model": server.model, "max_tokens": 12, "extra_body": {"temperature": 0}}

    def ask(**options):
        if not stream:
            return messages.create(messages=COUNTING, **usual, **options)
        with messages.stream(messages=COUNTING, **usual, **options) as events:
            return events.get_final_message()

    return ask


def test_a_prefill_is_continued_and_not_repeated(count_on):
    assert count_on().content[0].text.startswith(" three, four")


def test_the_stop_sequence_that_matched_is_named(count_on):
    reply = count_on(stop_sequences=["nine", "five"])

    assert (reply.stop_reason, reply.stop_sequence) == ("stop_sequence", "five")
    assert reply.content[0].text.strip() == "three, four,"
