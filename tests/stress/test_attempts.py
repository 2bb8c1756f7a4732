from tests.support.script import Refused


def test_one_turn_makes_eight_backend_requests_at_most(start_proxy, scripted):
    backend = scripted("chat", models=[f"m{number}" for number in range(12)])

    def refuse(seen):
        return Refused(f"{seen.model} is busy.", 503)

    backend.respond = refuse
    fallbacks = [f"own/{model}" for model in backend.models]
    config = f'[backends.own]\nurl = "{backend.url}"\n[[routes]]\nto = {fallbacks}\n'

    reply = start_proxy(config=config).post("/v1/responses", {"input": "Hi"})

    assert (len(backend.seen), reply.status, "m7 is busy." in reply.text) == (8, 503, True)
