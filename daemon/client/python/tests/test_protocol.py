"""The wire protocol is enough for an ordinary NATS client, and the package's own reads any split of its bytes."""

import asyncio
import json
import random

import nats
import numpy as np
import pytest
from harness import PATIENCE, command, epoch_fingerprints, fingerprints

import shardfeed


async def read_with_nats_py(home, spec, steps):
    address = json.loads((home / "daemon.json").read_text())
    client = await nats.connect(address["url"], token=(home / "token").read_text().strip(), allow_reconnect=False)

    async def receive(subscription):
        while "beat" in (message := json.loads((await subscription.next_msg(PATIENCE)).data)):
            pass
        assert "error" not in message, message
        return message

    async def call(verb, **request):
        inbox = client.new_inbox()
        messages, chunks = await client.subscribe(inbox), await client.subscribe(inbox + ".>")
        request |= {"protocol": 1, "spec": spec, "dir": "/", "world_size": 1, "position": {"epoch": 0}}
        await client.publish(f"{address['subject']}.{verb}", json.dumps(request).encode(), reply=inbox)
        return (await receive(messages))["reply"], messages, chunks

    info, _, _ = await call("describe")
    opened, messages, chunks = await call("open", listing=info["listing"], rank=0, transport="nats")

    async def credit(**members):
        await client.publish(opened["control"], json.dumps(members).encode())

    batches, received = [], 0
    for seq in range(steps):
        await credit(batches=1)
        header, slot = (await receive(messages))["batch"], bytearray()
        assert (header["seq"], header.get("last", False)) == (seq, seq == info["steps"] - 1)
        while len(slot) < info["slot_bytes"]:
            chunk = await chunks.next_msg(PATIENCE)
            assert chunk.subject.endswith(f".{seq}.{len(slot)}")
            assert len(chunk.data) <= 1 << 20
            slot += chunk.data
            received += len(chunk.data)
            await credit(received=received)
        rows = header["rows"]
        batches.append(
            {f["name"]: np.ndarray((rows, *(f["shape"] or ())), f["dtype"], slot, f["offset"]) for f in info["fields"]}
        )
    await credit(close=True)
    await client.close()
    return batches


def test_nats_py_reads_a_stream(images, shared_home):
    spec = {"source": str(images), "batch_size": 20, "shuffle": True, "ops": [{"resize": [200, 200]}, "normalize"]}
    command("start")
    batches = asyncio.run(read_with_nats_py(shared_home, spec, 4))
    assert fingerprints(batches) == epoch_fingerprints(spec) + epoch_fingerprints(spec, 1)[:1]


@pytest.mark.parametrize("most", [1, 3, 70])
def test_messages_may_arrive_in_any_pieces(spec, transport, monkeypatch, most):
    want, draw = epoch_fingerprints(spec), random.Random(most)
    receive = shardfeed._nats.Connection._receive
    monkeypatch.setattr(
        shardfeed._nats.Connection,
        "_receive",
        lambda connection, target, wait: receive(connection, target[: draw.randint(1, most)], wait),
    )
    with shardfeed.Loader(**spec, transport=transport) as loader:
        assert fingerprints(loader) == want
        assert loader.stats()["reconnects"] == 0
