"""A file's bytes: unpacked, and recoded as UTF-8."""

import codecs
import gzip
import io
import json
import mmap
import re
import zlib
from itertools import islice
from pathlib import Path

import pyarrow as pa
import rs_chardet

from refusal_lab.readers.source import MAX_BYTES, Source

Bytes = bytes | mmap.mmap

#: From this size a file is mapped rather than copied, and JSON Lines go through Arrow.
LARGE = 2**22
#: Python's codec for each name that the detector may give. It takes a few accents for any Latin code page, and a few
#: hanzi for another alphabet. Text that really is in one is not valid GBK, so decoding stops at it.
_CODECS = {"windows-125[02478]|ISO-8859-(2|4|13)": "cp1252", "Big5": "big5hkscs", "(?!EUC|Shift).*": "gb18030"}


def read_bytes(source: Source, path: Path) -> Bytes:
    """The bytes on disk."""
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise source.error(f"is larger than {MAX_BYTES // 2**30} GB, the limit for one file. Split it.")
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size > LARGE else file.read()
    except OSError as error:
        raise source.error(f"cannot be read ({error.strerror}). Check the path and its permissions.") from error


def gunzip(source: Source, data: Bytes) -> bytes:
    """The content of a gzip file, unpacked piece by piece so that the limit holds."""
    unpacked, rows = io.BytesIO(), 0
    try:
        with gzip.open(pa.BufferReader(data)) as file:
            while piece := file.read(LARGE):
                unpacked.write(piece)
                source.check_unpacked(unpacked.tell(), len(data))
                # A reply has many lines, but no real text has more lines or objects than it has bytes when packed.
                rows += max(map(piece.count, (b"\n", b"\r", b"{")))
                if rows > len(data):
                    source.check_size(rows)
    except (OSError, EOFError, zlib.error) as error:
        raise source.error(f"the gzip file is damaged or incomplete ({error}). Copy or pack it again.") from error
    return unpacked.getvalue()


def to_utf8(source: Source, data: Bytes, encoding: str | None) -> Bytes:
    """Text as UTF-8 without a byte-order mark; a file that already is that is not copied."""
    source.encoding = encoding or json.detect_encoding(data[:4])  # Which of Unicode's forms the first bytes show.
    if source.encoding in ("utf-8", "utf-8-sig") and _is_utf8(data):
        return data[3:] if data[:3] == codecs.BOM_UTF8 else data
    data = bytes(data)
    if source.encoding == "utf-8" and not encoding:
        source.encoding = _detect(source, data)
    try:
        b" ".decode(source.encoding, "ignore")  # Refuses codecs that are not for text.
        # An incremental decoder lets pass half a character at the very end: the half-written line is reported later.
        decoder = codecs.getincrementaldecoder(source.encoding)()
        text = decoder.decode(data) + ("\ufffd" if decoder.getstate()[0] else "")
        return text.removeprefix("\ufeff").encode()
    except (LookupError, TypeError) as error:
        raise source.error(f'"{encoding}" is not a text encoding. Use one such as utf-8, gb18030 or big5.') from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        message = f"line {line} is not {source.encoding} text. Mend it, or name the right encoding with --encoding."
        raise source.error(message) from error


def _is_utf8(data: Bytes) -> bool:
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _detect(source: Source, data: bytes) -> str:
    """The encoding of text that is not valid UTF-8, by Firefox's detector (chardetng)."""
    sample = b"".join(islice((line for line in io.BytesIO(data) if not line.isascii()), 2_000))
    # One damaged byte rules UTF-8 out for the detector, which would then garble all the rest.
    as_utf8 = re.sub("[\0-\x7f]", "", codecs.utf_8_decode(sample, "replace")[0])
    if as_utf8.count("\ufffd") <= len(as_utf8) / 4:
        return "utf-8"
    found = rs_chardet.detect_rs_enc_name(sample)
    for pattern, codec in _CODECS.items():
        if re.fullmatch(pattern, found):
            return codec
    raise source.error(f"is not UTF-8 text, and may be {found}. Name its encoding with --encoding, as in gbk.")
