"""Sessions for the commands that show them."""

from support.claude import MODEL, USAGE, session

SECRET = "ghp_" + "Zr8kQ2mVx7LpT4nWc9YbH3sJd6FgA1eUo5Ki"
HOSTILE = (
    "</script><script>window.pwned=1</script><!--<script><img src=//127.0.0.1:9/x onerror=window.pwned=1>"
    " [bold red]markup[/] \x1b]0;title\x07\x1b[2J \u202e $blocks ${x}"
)


def say_as(chat, model, usage=USAGE, text="Done."):
    """A final reply from another model."""
    message = {"id": chat.token("msg_"), "role": "assistant", "model": model, "stop_reason": "end_turn"}
    chat.record("assistant", message=message | {"content": [{"type": "text", "text": text}], "usage": usage})


def busy_session(claude_dir, seed=0, **where):
    """Three turns: a failed command, two sub-agents side by side, and one that no call names."""
    chat = session(claude_dir, seed, **where)
    chat.user("Why is the build red?")
    chat.result(chat.use("Bash", command="make check"), "Exit code 2\nthe oven is cold", error=True)
    chat.result(chat.use("Read", file_path="oven.py"), "line one\nPREHEAT = False")
    chat.say("The oven never preheats.")

    chat.user("Look at both shelves.")
    calls = {
        shelf: chat.use("Agent", description=shelf, prompt=f"Search the {shelf}")
        for shelf in ("top", "bottom")
    }
    agents = {shelf: chat.agent(agentType="Explore", toolUseId=call) for shelf, call in calls.items()}
    for shelf, agent in agents.items():
        agent.user(f"Search the {shelf}")
    for shelf, agent in agents.items():
        agent.result(
            agent.use("Grep", pattern=f"{shelf} flour"), f"rye on the {shelf}", error=shelf == "bottom"
        )
    for shelf, agent in agents.items():
        agent.say("Rye.")
        chat.result(calls[shelf], "Rye.", toolUseResult={"agentId": agent.id, "status": "completed"})
    chat.say("Both have rye.")

    chat.user("Tidy up.")
    stranger = chat.agent(agentType="Sweeper")
    stranger.user("Sweep the floor")
    stranger.say("Swept.")
    chat.say("Tidy.")
    return chat


def hostile_session(claude_dir, text=HOSTILE):
    """The text stands in every place that a transcript can put one."""
    chat = session(claude_dir)
    chat.fields |= {"cwd": f"/work/{text.replace('/', '|')}", "gitBranch": text}
    chat.user(text)
    call = chat.use(text, **{text: text})
    agent = chat.agent(agentType=text, toolUseId=call)
    agent.user(text)
    say_as(agent, MODEL, text=text)
    chat.result(call, text, error=True)
    say_as(chat, text, text=text)
    return chat
