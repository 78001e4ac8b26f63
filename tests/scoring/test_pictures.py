"""Pictures go to the judges that see them, and are unseen only where none does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.scoring.judged import alone, prompts, watch_the_judge

pytestmark = pytest.mark.slow


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.asked.append(asked)
        refused = self.server.text_only and "image_url" in asked
        answer = {"message": {"content": "OK\nSCORE: 5"}, "finish_reason": "stop"}
        self.send_response(400 if refused else 200)
        self.end_headers()
        reply = {"error": {"message": "image input is not supported"}} if refused else {"choices": [answer]}
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server(lab):
    """A model that judges beside the scripted judge, for an agent that draws a chart."""
    from PIL import Image

    Image.new("RGB", (40, 30), "red").save(lab.folder / "chart.png")
    watch_the_judge(lab)
    alone(lab)
    lab.hook("agent", 'cp "$LAB/chart.png" .')
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.asked, server.text_only = [], False
        lab.adapter("api", type="openai", base_url=f"http://127.0.0.1:{server.server_port}/v1", model="m")
        lab.configure(judges=[*lab.settings["judges"], {"tool": "api"}])
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_picture_reaches_the_judge_that_sees_pictures(lab, server):
    lab.run("run")
    assert "data:image/png;base64," in server.asked[-1] and "attached as picture 1, 40x30" in server.asked[-1]
    assert "=== chart.png: added (not shown: a picture)" in prompts(lab)[0]
    assert not lab.row()["unseen"]

    calls = len(server.asked)
    lab.adapter("api", images=False)
    lab.run("run")
    assert (lab.row()["outdated_judgments"], len(server.asked)) == (1, calls)
    lab.run("run", "--refresh-judgments")
    assert lab.row()["unseen"] == ["chart.png (a picture)"] and "image_url" not in server.asked[-1]


def test_a_picture_that_the_model_refused_is_unseen(lab, server):
    server.text_only = True
    lab.configure(judges=[{"tool": "api"}])
    lab.run("run")
    assert lab.row()["unseen"] == ["chart.png (the judge's model takes no pictures)"]


def test_a_newer_library_that_reads_the_same_changes_nothing(lab, server):
    lab.run("run")
    (newer := lab.folder / "newer/pillow-99.dist-info").mkdir(parents=True)
    (newer / "METADATA").write_text("Metadata-Version: 2.1\nName: pillow\nVersion: 99\n")
    calls, env = len(server.asked), {"PYTHONPATH": str(newer.parent), "PYTHONPROFILEIMPORTTIME": "1"}
    assert "scoring.evidence" in lab.run("run", "--refresh-judgments", env=env).err  # it was compared
    assert (lab.row()["outdated_judgments"], len(server.asked)) == (0, calls)
