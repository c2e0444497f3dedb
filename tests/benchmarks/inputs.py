"""Made-up histories of the sizes that the benchmark needs."""

import random

from support import claude

_WORDS = ["oven", "flour", "yeast", "→", "proof(dough)", "return", "self.loaf", "=", '"rye"', "crème", "{}"]


def texts(size, count=40):
    chance = random.Random(size)

    def line():
        return " ".join(
            chance.choice(_WORDS) + str(chance.randrange(500)) * chance.randrange(2) for _ in range(9)
        )

    return ["\n".join(line() for _ in range(size // 60 + 1))[:size] for _ in range(count)]


def work(conversation, outputs, number, calls):
    """Calls whose results are written twice, as Claude Code writes them."""
    for step in range(calls):
        output = outputs[(number + step) % len(outputs)]
        call = (
            conversation.use("Bash", command=f"make step-{step}")
            if step % 2
            else conversation.use("Read", file_path="oven.py")
        )
        conversation.result(call, output, toolUseResult={"stdout": output})


def history(folder, *, sessions, turns, calls, output_size, agents=False):
    outputs = texts(output_size)
    for seed in range(sessions):
        session = claude.session(folder, seed, claude.LONG_AGO + 97 * seed, f"/work/project-{seed % 20}")
        for number in range(turns):
            session.user(f"Task {number}")
            if agents:
                call = session.use("Agent", prompt="Look into it.")
                agent = session.agent(toolUseId=call, agentType="Explore")
                agent.user("Look into it.")
                work(agent, outputs, number, calls)
                agent.say("Found it.")
                session.result(call, "Found it.")
            else:
                work(session, outputs, number, calls)
            session.say("Done.")
