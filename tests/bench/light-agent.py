#!/usr/bin/env -S python3 -IS
# Stands in for Claude Code where 500 real ones would not fit: a prompt, hooks, a status file and a transcript.
import json
import os
import socket
import sys
import time
import tty


def flag(name):
    return sys.argv[sys.argv.index(name) + 1]


session = flag("--session-id")
hook = json.load(open(flag("--settings")))["hooks"]["Stop"][0]["hooks"][0]
home = os.environ.get("CLAUDE_CONFIG_DIR", os.path.expanduser("~/.claude"))
transcript = f"{home}/projects/{session}/{session}.jsonl"
os.makedirs(os.path.dirname(transcript))
started = time.time() * 1000


def show(status):
    with open(f"{home}/sessions/{os.getpid()}.json", "w") as file:
        json.dump(dict(status=status, sessionId=session, startedAt=started, statusUpdatedAt=time.time() * 1000), file)


def tell(event, **fields):
    body = json.dumps(dict(hook_event_name=event, transcript_path=transcript, **fields))
    port, path = hook["url"].rsplit(":", 1)[1].split("/", 1)
    lines = [f"POST /{path} HTTP/1.0", f"Host: 127.0.0.1:{port}", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {value}" for name, value in hook["headers"].items()]
    with socket.socket() as relay:
        relay.connect(("127.0.0.1", int(port)))
        relay.sendall("\r\n".join([*lines, "", body]).encode())
        relay.recv(1000)


tty.setraw(0)
os.write(1, "\x1b[?2004h───\r\n❯ \r\n───\x1b[2;3H".encode())
show("idle")
typed = b""
while chunk := os.read(0, 65536):
    typed += chunk
    if typed.endswith(b"\x1b[201~\r"):
        prompt, typed = typed.replace(b"\x1b[200~", b"").replace(b"\x1b[201~", b"").decode(), b""
        show("busy")
        tell("UserPromptSubmit", prompt=prompt)
        with open(transcript, "a") as file:
            print(json.dumps(dict(type="user", message=dict(content=prompt))), file=file)
        tell("Stop", last_assistant_message="ok")
        show("idle")
