"""One rank of the fault test. It goes round a few epochs until it is killed, and prints a line for each batch."""

import json
import sys
import time

from harness import fingerprints

import shardfeed

EPOCHS = 3

if __name__ == "__main__":
    arguments, (step, state) = map(json.loads, sys.argv[1:])
    with shardfeed.Loader(**arguments) as loader:
        if state:
            loader.load_state_dict(state)
        while True:
            epoch = loader.epoch % EPOCHS
            loader.set_epoch(epoch)
            for batch in loader:
                checkpoint = (step + 1) % len(loader), loader.state_dict()
                print(json.dumps([epoch, step, *fingerprints([batch]), checkpoint]), flush=True)
                step += 1
                time.sleep(0.02)
            assert step == len(loader)
            step = 0
