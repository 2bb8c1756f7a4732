"""What an agent backend costs in time, and what its live sessions save in tokens.

    python -m tests.e2e.support.offline python -m tools.bench_agents

The real agents talk to a scripted model server that answers at once, so a turn's whole time is
what anyport and the agent add. Tokens are bytes of prompt divided by four, and the cache is
simulated: a prompt is cached as far as it repeats an earlier one.
"""

import argparse
import os
import statistics
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.e2e.agents.rig import DIALECT, config_for, prompt_of
from tests.e2e.support.offline import could_be_more_offline
from tests.support.http import eventually
from tests.support.process import anyport_process
from tests.support.script import WEATHER, Say
from tests.support.server import ScriptedServer

SYSTEM = "Follow the house rules. " * 330  # about 2,000 tokens
QUESTION = "Here is more to think about. " * 28  # about 200
ANSWER = "That is worth thinking about. " * 40  # about 300
TURNS = 20


@contextmanager
def serving(agent, *flags):
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        model = stack.enter_context(ScriptedServer(DIALECT[agent]))
        (home / "config.toml").write_text(config_for(agent, model.url))
        env = dict.fromkeys(("HOME", "USERPROFILE", "ANYPORT_HOME"), str(home))
        yield stack.enter_context(anyport_process("--backend", agent, *flags, env=env)), model


def send(proxy, messages, path):
    """Add the reply to `messages`, and give the milliseconds that it took."""
    request = {"messages": messages, "tools": [{"type": "function", "function": WEATHER}]}
    began = time.perf_counter()
    reply = proxy.post("/v1/chat/completions", request)
    took = (time.perf_counter() - began) * 1000
    assert reply.headers.get("x-anyport-path") == path, reply.text
    messages.append(reply.json()["choices"][0]["message"])
    return took


def times(agent, rounds):
    taken = {"cold": [], "new session": [], "continued": [], "tool result": []}
    for _ in range(rounds):
        with serving(agent) as (proxy, model):
            for kind in ("cold", "new session"):
                messages = [{"role": "user", "content": "Hello."}]
                taken[kind].append(send(proxy, messages, "fresh"))
            for _ in range(5):
                model.script(Say(calls=[("get_weather", {"city": "Oslo"})]))
                messages.append({"role": "user", "content": "Weather?"})
                taken["continued"].append(send(proxy, messages, "continued"))
                call_id = messages[-1]["tool_calls"][0]["id"]
                messages.append({"role": "tool", "tool_call_id": call_id, "content": "Snow."})
                taken["tool result"].append(send(proxy, messages, "tool-result"))
    return {kind: statistics.median(values) for kind, values in taken.items()}


def prompts(agent, live):
    """What the model is sent in one conversation. An idle limit near zero forces replays."""
    with serving(agent, "--agent-idle-secs", 600 if live else 0.001) as (proxy, model):
        model.respond = lambda seen: Say(ANSWER)
        messages = [{"role": "system", "content": SYSTEM}]
        for turn in range(TURNS):
            messages.append({"role": "user", "content": f"{turn}. {QUESTION}"})
            send(proxy, messages, "fresh" if turn == 0 else "continued" if live else "replay")
            eventually(lambda: live or not proxy.get("/health").json()["sessions"])
        return [prompt_of(seen) for seen in model.seen]


def uncached(sent, cache=True):
    size = 0
    for index, prompt in enumerate(sent):
        earlier = sent[:index] if cache else []
        cached = max((shared_pieces(prompt, other) for other in earlier), default=0)
        size += sum(map(len, prompt[cached:]))
    return size // 4


def shared_pieces(one, other):
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("agents", nargs="*", default=["claude", "codex"])
    parser.add_argument("--rounds", type=int, default=5, help="fresh starts to time")
    args = parser.parse_args()
    if could_be_more_offline():
        sys.exit("Run this as `python -m tests.e2e.support.offline python -m tools.bench_agents`.")
    for name in set(os.environ) - {"PATH", "SYSTEMROOT"}:
        del os.environ[name]
    for agent in args.agents:
        print(f"{agent}: median time of a whole turn")
        for kind, milliseconds in times(agent, args.rounds).items():
            print(f"  {kind:<40}{milliseconds:>8.0f} ms")
        live, replayed = uncached(prompts(agent, live=True)), prompts(agent, live=False)
        print(f"{agent}: uncached input tokens in {TURNS} turns\n  {'live session':<40}{live:>8,}")
        for label, cache in (("no cache between sessions", False), ("an ideal shared cache", True)):
            cost = uncached(replayed, cache)
            print(f"  {'replay, ' + label:<40}{cost:>8,}   live saves {1 - live / cost:.0%}")


if __name__ == "__main__":
    main()
