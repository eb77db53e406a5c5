import pytest

from tests.join.room import Room


@pytest.fixture
def room(tmp_path):
    rooms = []
    yield lambda **config: rooms.append(Room(tmp_path / f"{len(rooms)}", **config)) or rooms[-1]
    for each in rooms:
        each.store.close()
