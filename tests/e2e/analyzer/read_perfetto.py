"""Read a trace with Perfetto's own message definitions, and print its slices and counters as JSON."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

tracks, names, latest = {}, {}, {}
stacks, counters = defaultdict(list), defaultdict(list)
slices = []
for packet in Trace.FromString(Path(sys.argv[1]).read_bytes()).packet:
    event, track = packet.track_event, packet.track_descriptor
    assert not any(UnknownFieldSet(message) for message in (packet, event, track))
    names.update({name.iid: name.name for name in packet.interned_data.event_names})
    if packet.HasField("track_descriptor"):
        assert not track.HasField("parent_uuid") or track.parent_uuid in tracks
        tracks[track.uuid] = track
    if not packet.HasField("track_event"):
        continue
    uuid, time = event.track_uuid, packet.timestamp
    assert time >= latest.get(uuid, 0)
    latest[uuid] = time
    assert tracks[uuid].HasField("counter") == (event.type == TrackEvent.TYPE_COUNTER)
    if event.type == TrackEvent.TYPE_COUNTER:
        counters[tracks[uuid].name].append([time, event.double_counter_value])
    elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
        stacks[uuid].append((names[event.name_iid], time))
    else:
        path = [name for name, _ in stacks[uuid]]
        slices.append({"path": path, "nanoseconds": time - stacks[uuid].pop()[1]})
assert not any(stacks.values())
json.dump({"slices": slices, "counters": counters}, sys.stdout)
