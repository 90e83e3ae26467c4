"""Opens a model in Netron in headless Chromium: `netron_peer.py MODEL [SCREENSHOT.png]`.

The browser can reach nothing but Netron's own server, so Netron's usage reports go nowhere.
"""

import base64
import fcntl
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SERVE = "import netron, sys; print(netron.start(sys.argv[1], ('127.0.0.1', 0), browse=False)[1], flush=True); input()"
DRAWN = """new Promise(done => {
    const look = () => document.body?.classList.contains('default') && document.querySelector('.graph-node')
        ? requestAnimationFrame(() => setTimeout(() => done(true))) : setTimeout(look, 10);
    look();
    setTimeout(() => done(false), %d);
})"""
NOBODY = 65534


class Browser:
    """Speaks the DevTools protocol over a pair of pipes."""

    def __init__(self, profile: str) -> None:
        (their_in, out), (into, their_out) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (their_in, their_out)]
        options = "--headless --remote-debugging-pipe --no-first-run --disable-background-networking --no-proxy-server"
        command = ["chromium", *options.split(), "--window-size=1400,900", f"--user-data-dir={profile}"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "about:blank"]
        # Chromium's sandbox is not for root.
        user = NOBODY if os.getuid() == 0 else None
        if user:
            os.chown(profile, user, user)
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{ends[0]} 4>&{ends[1]}', "-", *command],
            pass_fds=ends,
            user=user,
            env={"PATH": "/usr/bin:/bin", "HOME": profile},
            cwd=profile,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for end in (their_in, their_out, *ends):
            os.close(end)
        self.out, self.into, self.pending, self.count, self.session = out, into, b"", 0, {}
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **page, flatten=True)

    def call(self, method: str, **params) -> dict:
        self.count += 1
        os.write(self.out, json.dumps({"id": self.count, "method": method, "params": params} | self.session).encode())
        os.write(self.out, b"\0")
        while True:
            while b"\0" not in self.pending:
                if not (chunk := os.read(self.into, 1 << 20)):
                    raise SystemExit("Chromium has ended.")
                self.pending += chunk
            text, self.pending = self.pending.split(b"\0", 1)
            if (message := json.loads(text)).get("id") == self.count:
                return message["result"]

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def time_to_draw(model: Path, patience: float, screenshot: Path | None = None) -> tuple[float, float, bool]:
    """Seconds from the launch, seconds from the request for the page, and whether the graph was drawn by then."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        launched = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        server = subprocess.Popen([sys.executable, "-c", SERVE, model], **pipes)
        browser = Browser(profile)
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}"
            browser.call("Network.setCookie", name="consent", value="1", url=url)
            requested = time.perf_counter()
            browser.call("Page.navigate", url=url)
            answer = browser.call("Runtime.evaluate", expression=DRAWN % (patience * 1000), awaitPromise=True)
            finished = time.perf_counter()
            drawn = answer["result"]["value"]
            said = browser.call("Runtime.evaluate", expression="document.body.innerText")["result"]["value"]
            if not drawn and "large graph layout" not in said:
                raise SystemExit(f"Netron neither drew {model} nor is laying it out: {said}")
            if screenshot:
                time.sleep(1)
                screenshot.write_bytes(base64.b64decode(browser.call("Page.captureScreenshot")["data"]))
            return finished - launched, finished - requested, drawn
        finally:
            browser.close()
            server.kill()
            server.wait()


if __name__ == "__main__":
    print(time_to_draw(Path(sys.argv[1]), 60, Path(sys.argv[2]) if len(sys.argv) > 2 else None))
