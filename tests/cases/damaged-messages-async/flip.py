# Flips a bit in the body of the first MPI chunk (record type 40).
import struct
import sys
from pathlib import Path

path = Path(sys.argv[1])
data, at, flipped = bytearray(path.read_bytes()), 0, 0
while at < len(data):
    kind, head, body = struct.unpack_from("<HHI", data, at + 8)
    if kind == 40 and not flipped:
        data[at + 20 + head + body // 2] ^= 4
        flipped += 1
    at += 20 + head + body
path.write_bytes(data)
sys.exit(not flipped)
