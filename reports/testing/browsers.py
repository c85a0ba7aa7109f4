"""Chromium and Firefox, headless and unable to resolve a name, behind one small interface."""

import abc
import base64
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PATIENCE = 120

# For each key: its WebDriver code and its Windows code.
KEYS = {"Tab": ("\ue004", 9), "Enter": ("\ue006", 13)}


class Browser(abc.ABC):
    @abc.abstractmethod
    def evaluate(self, code: str) -> Any:
        """Returns the value of an expression."""

    @abc.abstractmethod
    def navigate(self, url: str) -> None: ...

    @abc.abstractmethod
    def press(self, key: str, control: bool = False) -> None:
        """`key` is one of KEYS, or a letter."""

    @abc.abstractmethod
    def resize(self, width: int, height: int) -> None: ...

    @abc.abstractmethod
    def screenshot(self) -> bytes: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    def wait_until(self, code: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(code):
            if time.monotonic() > deadline:
                raise TimeoutError(code)
            time.sleep(0.02)

    def open(self, page: Path, fragment: str = "") -> None:
        for url in ("about:blank", page.as_uri() + fragment):
            self.navigate(url)
            self.wait_until(f"location.href == {url!r} && document.readyState == 'complete'")

    def each(self, selector: str, code: str) -> Any:
        return self.evaluate(f"[...document.querySelectorAll(`{selector}`)].map(e => {code})")


class Chromium(Browser):
    """Driven over its debugging pipe."""

    def __init__(self, home: Path) -> None:
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--remote-debugging-pipe",
            f"--user-data-dir={home}/chromium",
        ]
        # Chromium reads descriptor 3 and writes descriptor 4. Its socket needs a short path.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "HOME": str(home), "TMPDIR": "/tmp"},
        )
        self._session: dict[str, str] = {}
        self._calls = 0
        self._unread = b""
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Emulation.setFocusEmulationEnabled", enabled=True)

    def _send(self, method: str, **params: Any) -> None:
        assert self._process.stdin is not None
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()

    def _call(self, method: str, **params: Any) -> Any:
        assert self._process.stdout is not None
        self._send(method, **params)
        while True:
            while b"\0" not in self._unread:
                if not (more := os.read(self._process.stdout.fileno(), 1 << 16)):
                    raise EOFError("Chromium ended")
                self._unread += more
            text, _, self._unread = self._unread.partition(b"\0")
            if (message := json.loads(text)).get("id") == self._calls:
                return message.get("result", {})

    def evaluate(self, code: str) -> Any:
        answer = self._call("Runtime.evaluate", expression=code, returnByValue=True)
        if "exceptionDetails" in answer:
            raise AssertionError(answer)
        # There is no result while one document gives way to another.
        return answer.get("result", {}).get("value")

    def navigate(self, url: str) -> None:
        self._call("Page.navigate", url=url)

    def press(self, key: str, control: bool = False) -> None:
        code = KEYS[key][1] if key in KEYS else ord(key.upper())
        text = "" if control or key == "Tab" else {"Enter": "\r"}.get(key, key)
        event = {"key": key, "windowsVirtualKeyCode": code, "modifiers": 2 * control}
        self._call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self._call("Input.dispatchKeyEvent", type="keyUp", **event)

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self) -> bytes:
        return base64.b64decode(self._call("Page.captureScreenshot")["data"])

    def close(self) -> None:
        self._session = {}
        self._send("Browser.close")
        self._process.communicate()


class Firefox(Browser):
    """Driven through Marionette, on a port of its own choosing."""

    def __init__(self, home: Path) -> None:
        profile = home / "firefox"
        (profile / "chrome").mkdir(parents=True)
        # So that the window can be as narrow as a phone.
        (profile / "chrome/userChrome.css").write_text("* { min-width: 0 !important; }")
        preferences = {
            "marionette.port": 0,
            "network.dns.disabled": True,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "network.trr.mode": 5,
            "dom.ipc.processPrelaunch.enabled": False,
            "fission.autostart": False,
            "toolkit.legacyUserProfileCustomizations.stylesheets": True,
        }
        lines = (
            f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items()
        )
        (profile / "user.js").write_text("\n".join(lines))
        self._process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": str(home)},
        )
        port = profile / "MarionetteActivePort"
        self._await(lambda: port.exists() and port.read_text().strip() != "")
        self._socket = socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE)
        self._stream = self._socket.makefile("rb")
        self._receive()
        self._call("WebDriver:NewSession")

    def _await(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._process.kill()
                raise EOFError("Firefox did not start")
            time.sleep(0.05)

    def _receive(self) -> Any:
        length = b""
        while (byte := self._stream.read(1)) != b":":
            if not byte:
                raise EOFError("Firefox ended")
            length += byte
        return json.loads(self._stream.read(int(length)))

    def _call(self, command: str, **params: Any) -> Any:
        request = json.dumps([0, 1, command, params]).encode()
        self._socket.sendall(b"%d:%s" % (len(request), request))
        _, _, error, result = self._receive()
        if error:
            raise AssertionError(error)
        return result.get("value")

    def evaluate(self, code: str) -> Any:
        return self._call("WebDriver:ExecuteScript", script=f"return {code}", args=[])

    def navigate(self, url: str) -> None:
        self._call("WebDriver:Navigate", url=url)

    def press(self, key: str, control: bool = False) -> None:
        keys = ["\ue009"] * control + [KEYS[key][0] if key in KEYS else key]
        steps = [{"type": "keyDown", "value": each} for each in keys]
        steps += [{"type": "keyUp", "value": each} for each in reversed(keys)]
        keyboard = {"type": "key", "id": "keyboard", "actions": steps}
        self._call("WebDriver:PerformActions", actions=[keyboard])

    def resize(self, width: int, height: int) -> None:
        self._call("WebDriver:SetWindowRect", width=width, height=height)

    def screenshot(self) -> bytes:
        return base64.b64decode(self._call("WebDriver:TakeScreenshot", full=False))

    def close(self) -> None:
        self._stream.close()
        self._socket.close()
        self._process.terminate()
        self._process.wait()
