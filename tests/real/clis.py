"""What differs between the real CLIs: how a user logs in, and the tools that a model would use."""

import json
import re

from harness.adapters.helpers.user_state import merged, read_settings, write_settings
from tests.real.machine import write
from tests.real.model_server import MODEL, Say, Use

KEY = "dummy-key"


def update_json(path, settings):
    write_settings(path, merged(read_settings(path), settings))


class Cli:
    """One CLI. `choose` sets the user's own model as they would, and `move` their provider's address."""

    name = program = ""
    model = None
    args = ()  # for `[adapters.NAME]`
    user_skills = (".agents/skills", ".claude/skills")
    user_instructions = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md")
    depth = 2  # of the sub-agents that it allows
    judge_tools = frozenset()
    own_models = ("small-model", "tiny-model")  # which a user might choose, and the CLI would not
    retried = 429  # a status at which it keeps asking
    patience = 10  # seconds in which it starts and makes a call, on a busy machine

    def report(self, words):
        """A sub-agent's last step."""
        return Say(words)

    def retry_for_long(self, machine):
        """Undo what `log_in` did to make failures quick."""


class ClaudeCode(Cli):
    name, program = "claude-code", "claude"
    model = "claude-sonnet-4-5"
    user_instructions = (*Cli.user_instructions, ".claude/rules/own.md")

    def log_in(self, home, url):
        settings = f'{{"apiKeyHelper": "echo {KEY}", "env": {{"ANTHROPIC_BASE_URL": "{url}"}}}}'
        write(home, {".claude/settings.json": settings})
        return {"CLAUDE_CODE_MAX_RETRIES": "0"}

    def retry_for_long(self, machine):
        del machine.env["CLAUDE_CODE_MAX_RETRIES"]

    def load(self, skill):
        return Use("Skill", {"skill": skill})

    def shell(self, command):
        return Use("Bash", {"command": command})

    def save(self, path):
        return Use("Write", {"file_path": str(path), "content": "x"})

    def view(self, path):
        return Use("Read", {"file_path": str(path)})

    def choose(self, home, model):
        update_json(home / ".claude/settings.json", {"model": model})

    def move(self, machine, url):
        update_json(machine.home / ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": url}})

    def delegate(self, prompt):
        return [Use("Agent", {"description": "help", "prompt": prompt, "subagent_type": "general-purpose"})]


class Codex(Cli):
    """Its default model calls tools from a script."""

    name = program = "codex"
    model = "gpt-6.3-astra"
    # Killed in a command, its sandbox leaves empty folders in each place that it may write.
    args = ("-c", "sandbox_workspace_write.exclude_slash_tmp=true")
    retried = 500
    user_skills = (*Cli.user_skills, ".codex/skills")
    user_instructions = (*Cli.user_instructions, ".codex/AGENTS.md")
    judge_tools = frozenset({"exec", "wait", "request_user_input_async", "send_message_to_user_async"})

    def log_in(self, home, url):
        provider = f'name = "mock"\nbase_url = "{url}/v1"\nrequires_openai_auth = true\n'
        retries = "request_max_retries = 0\nstream_max_retries = 0\n"
        settings = 'developer_instructions = "Mention the canary."\nmodel_provider = "mock"\n'
        write(home, {".codex/config.toml": f"{settings}[model_providers.mock]\n{provider}{retries}"})
        write(home, {".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY})})
        return {}

    def retry_for_long(self, machine):
        path = machine.home / ".codex/config.toml"
        path.write_text(path.read_text().replace("stream_max_retries = 0", "stream_max_retries = 50"))

    def load(self, skill):
        return self.shell(f"sed -n 1,200p .agents/skills/{skill}/SKILL.md")

    def shell(self, command):
        return Use("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")

    def save(self, path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        return Use("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")

    def view(self, path):
        return self.shell(f"cat {path}")

    def choose(self, home, model):
        path = home / ".codex/config.toml"
        path.write_text(f'model = "{model}"\n' + re.sub(r"^model = .*\n", "", path.read_text()))

    def move(self, machine, url):
        path = machine.home / ".codex/config.toml"
        path.write_text(re.sub(r"http://[\d.:]+", url, path.read_text()))

    def delegate(self, prompt):
        args = {"task_name": "helper", "message": prompt, "fork_turns": "none"}
        return [Use("spawn_agent", args, "collaboration"), Use("wait_agent", {}, "collaboration")]


class OpenCode(Cli):
    name = program = "opencode"
    model = f"mock/{MODEL}"
    user_skills = (*Cli.user_skills, ".config/opencode/skills", ".opencode/skills")
    user_instructions = (*Cli.user_instructions, ".config/opencode/AGENTS.md")
    depth = 1
    patience = 25

    def log_in(self, home, url):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}}
        provider["models"] = {MODEL: {"cost": {"input": 1, "output": 2}}}
        settings = {"provider": {"mock": provider}, "instructions": [str(home / "AGENTS.md")]}
        write(home, {".config/opencode/opencode.jsonc": f"// mine\n{json.dumps(settings)}"})
        write(home, {".local/share/opencode/auth.json": json.dumps({"mock": {"type": "api", "key": KEY}})})
        return {"OPENCODE_DISABLE_MODELS_FETCH": "1"}

    def load(self, skill):
        return Use("skill", {"name": skill})

    def shell(self, command):
        return Use("bash", {"command": command, "description": "run"})

    def save(self, path):
        return Use("write", {"filePath": str(path), "content": "x"})

    def view(self, path):
        return Use("read", {"filePath": str(path)})

    def choose(self, home, model):
        update_json(home / ".config/opencode/opencode.json", {"provider": {"mock": {"models": {model: {}}}}})
        picks = {"recent": [{"providerID": "mock", "modelID": model}]}
        update_json(home / ".local/state/opencode/model.json", picks)

    def move(self, machine, url):
        path = machine.home / ".config/opencode/opencode.jsonc"
        path.write_text(re.sub(r"http://[\d.:]+", url, path.read_text()))

    def delegate(self, prompt):
        return [Use("task", {"description": "help", "prompt": prompt, "subagent_type": "general"})]


class Crush(Cli):
    name = program = "crush"
    model = f"mock/{MODEL}"
    user_skills = (*Cli.user_skills, ".config/crush/skills", ".config/agents/skills")
    depth = 1
    patience = 5  # it gives up retrying after 6

    def log_in(self, home, url):
        model = {"id": MODEL, "name": MODEL, "context_window": 900_000, "default_max_tokens": 1000}
        provider = {
            "type": "openai-compat",
            "base_url": f"{url}/v1",
            "models": [{**model, "cost_per_1m_in": 1}],
        }
        options = {"disable_provider_auto_update": True, "context_paths": [str(home / "AGENTS.md")]}
        write(
            home,
            {".config/crush/crush.json": json.dumps({"providers": {"mock": provider}, "options": options})},
        )
        write(home, {".local/share/crush/crush.json": json.dumps({"providers": {"mock": {"api_key": KEY}}})})
        return {}

    def load(self, skill):
        return Use("view", {"file_path": f".agents/skills/{skill}/SKILL.md"})

    def shell(self, command):
        return Use("bash", {"command": command, "description": "run"})

    def save(self, path):
        return Use("write", {"file_path": str(path), "content": "x"})

    def view(self, path):
        return Use("view", {"file_path": str(path)})

    def choose(self, home, model):
        models = [
            {"id": name, "context_window": 900_000, "default_max_tokens": 1000} for name in (MODEL, model)
        ]
        large = {"large": {"provider": "mock", "model": model}}
        update_json(home / ".config/crush/crush.json", {"providers": {"mock": {"models": models}}})
        update_json(home / ".local/share/crush/crush.json", {"models": large})

    def move(self, machine, url):
        update_json(
            machine.home / ".config/crush/crush.json", {"providers": {"mock": {"base_url": f"{url}/v1"}}}
        )

    def delegate(self, prompt):
        return [Use("agent", {"prompt": prompt})]


class Gemini(Cli):
    name = program = "gemini"
    model = "gemini-2.5-pro"
    own_models = ("gemini-2.0-small", "gemini-2.0-tiny")
    user_skills = (*Cli.user_skills, ".gemini/skills")
    user_instructions = (*Cli.user_instructions, ".gemini/GEMINI.md")
    depth = 1
    patience = 20

    def log_in(self, home, url):
        write(home, {".gemini/settings.json": '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'})
        write(home, {".gemini/.env": f"GEMINI_API_KEY={KEY}\n"})
        return {"GOOGLE_GEMINI_BASE_URL": url}

    def load(self, skill):
        return Use("activate_skill", {"name": skill})

    def shell(self, command):
        return Use("run_shell_command", {"command": command})

    def save(self, path):
        return Use("write_file", {"file_path": str(path), "content": "x"})

    def view(self, path):
        return Use("read_file", {"file_path": str(path)})

    def choose(self, home, model):
        update_json(home / ".gemini/settings.json", {"model": {"name": model}})

    def move(self, machine, url):
        machine.env["GOOGLE_GEMINI_BASE_URL"] = url

    def delegate(self, prompt):
        return [Use("invoke_agent", {"agent_name": "generalist", "prompt": prompt})]

    def report(self, words):
        return Use("complete_task", {"result": {"response": words}})


CLIS = CLAUDE_CODE, CODEX, OPENCODE, CRUSH, GEMINI = ClaudeCode(), Codex(), OpenCode(), Crush(), Gemini()
