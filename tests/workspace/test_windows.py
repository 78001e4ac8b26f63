"""What differs on Windows, as far as another system can show it."""

import os
import stat
from types import SimpleNamespace

from harness import files
from harness.execution import descendants, process


def test_removing_a_junction_leaves_its_target_alone(tmp_path, monkeypatch):
    (target := tmp_path / "target").mkdir()
    (target / "precious").touch()
    (workspace := tmp_path / "workspace").mkdir()
    (workspace / "junction").symlink_to(target)
    lstat = os.lstat

    def as_on_windows(path):
        junction = SimpleNamespace(st_mode=stat.S_IFDIR | 0o777, st_reparse_tag=0xA0000003)
        return junction if os.path.basename(path) == "junction" else lstat(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", as_on_windows)
        files.remove(workspace)
    assert (target / "precious").exists() and not workspace.exists()


def test_cmd_gets_a_commands_quotes_as_they_were_written(monkeypatch):
    command = '"C:\\Program Files\\python" -c "print(1)" && echo "a b"'
    windows = SimpleNamespace(name="nt", environ={"COMSPEC": "C:\\My Windows\\cmd.exe"})
    monkeypatch.setattr(process, "os", windows)
    assert (
        descendants._for_windows(process.shell(command)) == f'"C:\\My Windows\\cmd.exe" /d /s /c "{command}"'
    )
    assert descendants._for_windows(["git", "commit", "-m", 'a "b"']) == ["git", "commit", "-m", 'a "b"']
