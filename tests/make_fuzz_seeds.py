"""usage: make_fuzz_seeds.py CORPUS

Writes the seeds that come from tests/samples, so that they follow the formats as samples are added.
The fuzzers' sources describe their inputs.
"""

import re
import struct
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent
READER_FUZZER = (TESTS.parent / "compat" / "read" / "reader_fuzz.cpp").read_text()
FOLDERS, FILES = (
    re.findall(r'"(.*?)"', re.search(rf"{name} = {{(.*?)}}", READER_FUZZER, re.DOTALL)[1])
    for name in ("kFolders", "kFiles")
)
FRAMED = 0x80
SYNC_MARKER = b"\xf5\x4d\x58\x9d"


def piece(selector, content):
    return struct.pack("<BH", selector, len(content)) + content


def reader_pieces(selector, content):
    if not content.startswith(SYNC_MARKER):
        yield piece(selector, content)
    while content.startswith(SYNC_MARKER):
        kind, head_size, body_size = struct.unpack_from("<HHI", content, 8)
        end = 20 + head_size + body_size
        yield piece(selector | FRAMED, bytes([kind, head_size]) + content[20:end])
        content = content[end:]


def reader_seed(directory):
    seed = b""
    for row, folder in enumerate(FOLDERS):
        for column, name in enumerate(FILES):
            if (path := directory / folder / name).is_file():
                seed += b"".join(reader_pieces(row << 5 | column, path.read_bytes()))
    return seed


def message(kind, body=b""):
    return struct.pack(">HHI", 0xFACE, kind, len(body)) + body


def file_message(name, content=b""):
    return message(106, struct.pack(">I", len(name)) + name + content)


def transfer_seeds():
    start, end = b"\x10" + message(101, b"app.data"), message(107)
    info = (TESTS / "samples" / "tree" / "trace" / "info").read_bytes()
    records = b"".join(message(kind, struct.pack(">I", 7) + bytes(16)) for kind in (102, 103, 104))
    yield "uftrace", start + records + message(105, info) + end
    hello, files = file_message(b"task.txt"), file_message(b"info", b"mixtrace-data 1\n")
    yield "native", start + hello + files + end
    yield "rank", start + hello + message(0x4D01, b"1\n1\nrun\nlaunch\njob.data") + files + end


def write(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(seed)


corpus = Path(sys.argv[1])
for job in TESTS.glob("samples/format-*/trace"):
    write(corpus / "reader" / f"{job.parent.name}-job", reader_seed(job))
    write(corpus / "reader" / f"{job.parent.name}-rank", reader_seed(job / "rank-0"))
for trace in TESTS.glob("samples/format-*/sampled"):
    write(corpus / "reader" / f"{trace.parent.name}-sampled", reader_seed(trace))
for name, seed in transfer_seeds():
    write(corpus / "transfer" / name, seed)
