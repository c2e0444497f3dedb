"""Sessions of any size, in the shapes that tempt quadratic work."""

from support import claude


def turns(folder, count):
    main = claude.session(folder)
    for _ in range(count):
        main.turn()


def calls(folder, count):
    main = claude.session(folder)
    main.user("Go")
    blocks = [{"type": "tool_use", "id": f"c{n}", "name": "Bash", "input": {}} for n in range(count)]
    main.reply(*blocks, stop="tool_use")
    for block in blocks:
        main.result(block["id"], "ok")


def agents(folder, count, sidecars=False, same_prompt=False, turn_each=False):
    main = claude.session(folder)
    for number in range(count):
        if turn_each or not number:
            main.user("Go")
        prompt = "Count" if same_prompt else f"Count shelf {number}."
        call = main.use("Agent", prompt=prompt)
        agent = main.agent(**{"toolUseId": call} if sidecars else {})
        agent.user(prompt)
        agent.say("Twelve.")
        main.result(call, "Twelve.")
