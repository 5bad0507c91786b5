"""Draw the picker at 100 by 30, on the demo's history.

python docs/picker_picture.py | rsvg-convert -w 1100 -o docs/picker.png
"""

import asyncio

from hist_bridge.cli.picker import Picker
from hist_bridge.service.demo import sample_request


async def picture() -> str:
    with sample_request() as request:
        picker = Picker(request.bridge)
        async with picker.run_test(size=(100, 30)) as pilot:
            await picker.is_listed.wait()
            await pilot.press("down")
            while not picker.card or picker.card[0] != picker.chosen:
                await pilot.pause(0.1)
            await pilot.pause()
            return picker.export_screenshot(title="hist-bridge")


if __name__ == "__main__":
    print(asyncio.run(picture()).replace("<svg ", '<svg xml:space="preserve" ', 1))
