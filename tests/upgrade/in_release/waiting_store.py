"""Has the release's code write a waiting store. It runs in that release.

The arguments are the store's folder, and a JSON file with the entries by deadline and id.
"""

import json
import sys
from pathlib import Path

import msgspec

from levbag.late.entries import Entry, Held, encode_entry
from levbag.late.store import WaitingStore

store = WaitingStore(Path(sys.argv[1]))
store.start_again("golden", 7)
for sequence, (deadline, entries) in enumerate(json.loads(Path(sys.argv[2]).read_text()).items()):
    typed = msgspec.convert(entries, dict[str, Entry])
    encoded = {key: msgspec.Raw(encode_entry(entry)) for key, entry in typed.items()}
    store.apply([Held(int(deadline), encoded)], sequence + 1, sequence + 7, sequence + 8)
store.close()
