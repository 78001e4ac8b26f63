"""A scripted agent that calls MCP tools, and a real server. Neither uses the SDK that we serve them with."""

import json
import sys

# Each line of the prompt is `SERVER TOOL JSON`, `list SERVER`, `read SERVER URI` or `sh COMMAND`.
AGENT = """
import json, os, subprocess, sys
prompt = sys.stdin.read()
with open(os.environ["LAB"] + "/calls", "a") as log:
    print("probe" if "exactly: OK" in prompt else "agent", file=log)
config = os.environ.get("EVAL_MCP_CONFIG")
servers = json.load(open(config))["mcpServers"] if config else {}

def ask(name, method, /, **params):
    server = subprocess.Popen([servers[name]["command"], *servers[name]["args"]], stdin=-1, stdout=-1, text=True)
    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        return "id" in message and json.loads(server.stdout.readline())
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    send(id=1, method="initialize", params=hello)
    send(method="notifications/initialized")
    answer = send(id=2, method=method, params=params)
    server.communicate()
    return answer.get("result") or {"content": [{"text": answer["error"]["message"]}], "isError": True}

said = []
for number, line in enumerate([] if "exactly: OK" in prompt else prompt.splitlines()):
    first, rest = line.split(" ", 1)
    if first == "sh":
        said.append(subprocess.run(rest, shell=True, capture_output=True, text=True).stdout)
    elif first == "list":
        said.append(json.dumps(ask(rest, "tools/list")["tools"]))
    elif first == "read":
        said.append(ask(rest.split()[0], "resources/read", uri=rest.split()[1])["contents"][0]["text"])
    elif first not in servers:
        said.append("no server " + first)
    else:
        tool, args = rest.split(" ", 1)
        call = {"type": "tool_call", "id": str(number), "name": f"mcp__{first}__{tool}", "args": json.loads(args)}
        print(json.dumps(call), flush=True)
        result = ask(first, "tools/call", name=tool, arguments=call["args"])
        said.append("ERROR " * bool(result.get("isError")) + result["content"][0]["text"])
        print(json.dumps({"type": "tool_result", "call": call["id"], "status": "ok", "output": said[-1]}))
print(json.dumps({"type": "message", "text": "\\n".join(said) or "OK"}))
"""
SERVER = """
import json, os, pathlib, sys
print("The desk is open.", flush=True)
rung = 0
for line in sys.stdin:
    asked = json.loads(line)
    result, tool = {}, asked.get("params", {}).get("name")
    if asked["method"] == "initialize":
        about = {"name": "desk", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif asked["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("ring", "tell", "quit")]}
    elif tool == "quit":
        sys.exit("The desk fell over.")
    elif tool == "stall":
        with open(os.environ["LAB"] + "/clock", "a") as clock:
            clock.write("." * 1000)
        continue
    elif tool:
        rung += 1
        sound = pathlib.Path(__file__).with_name("sound.txt")
        text = f"{sound.read_text()} {rung}" if tool == "ring" else os.environ["DESK_TOKEN"]
        sound.write_text(sound.read_text() + "!")
        pathlib.Path("told.txt").write_text(text)
        result = {"content": [{"type": "text", "text": text}]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
DESK = {"command": [sys.executable, "{root}/desk/server.py"]}
DESK_FILES = {"desk/server.py": SERVER, "desk/sound.txt": "DING"}


def connect(lab):
    """Give the lab's project this agent and the real server's files."""
    for path, text in {"agent.py": AGENT, **DESK_FILES}.items():
        lab.write(path, text)
    lab.adapter(command=[sys.executable, "-S", "{root}/agent.py"], output="events", mcp=True)
    lab.configure(trials=1)
    return lab


def task(*lines, says="", **keys):
    return {"input": "\n".join(lines), "checks": [{"output": {"contains": says}}]} | keys


def answers(lab):
    """Each trial's answer, by its file's name after the definition's."""
    return {
        path.stem.partition("-")[2]: path.read_text().strip()
        for path in (lab.latest / "outputs").glob("*.txt")
    }


def events(lab, kind):
    bodies = (json.loads(path.read_text())["body"] for path in lab.records("trials"))
    return [one for body in bodies for run in body["runs"].values() for one in run if one["type"] == kind]
