"""A file's bytes: unpacked, and recoded as UTF-8."""

import codecs
import gzip
import io
import mmap
import re
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa

from refusal_lab.readers.source import MAX_BYTES, Source

Bytes = bytes | mmap.mmap

#: From this size a file is mapped rather than copied, and JSON Lines go through Arrow.
LARGE = 2**22
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_PUNCTUATION = "，。、；：？！“”‘’（）《》「」『』【】…—–·～\u3000"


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


def open_zip(source: Source, data: Bytes) -> zipfile.ZipFile:
    """A workbook's or a log's archive, if what it says it holds is within the limit."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    source.check_unpacked(sum(member.file_size for member in archive.infolist()), len(data))
    return archive


def to_utf8(source: Source, data: Bytes, encoding: str | None) -> Bytes:
    """Text as UTF-8 without a byte-order mark; a file that already is that is not copied."""
    if not encoding:
        encoding = _wide_encoding(data[:4096])
    if not encoding and _is_utf8(data):
        marked = data[:3] == codecs.BOM_UTF8
        source.encoding = "utf-8-sig" if marked else "utf-8"
        return data[3:] if marked else data
    data = bytes(data)
    source.encoding = encoding or _guess(source, data)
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


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, from the mark or else from the zero byte beside each ASCII character."""
    if marked := next((name for mark, name in _MARKS.items() if head.startswith(mark)), None):
        return marked
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > max(2, len(head) / 50, min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _guess(source: Source, data: bytes) -> str:
    """The legacy encoding under which the text is most like text.

    General detectors are unsure of a mostly ASCII table with a few Chinese words or one curly apostrophe.
    """
    start = re.search(rb"[\x80-\xff]", data).start()  # type: ignore[union-attr]
    sample = data[start : start + 2**20]
    unicode = re.findall(r"[^\x00-\x7f]", codecs.getincrementaldecoder("utf-8")("replace").decode(sample))
    if data.startswith(codecs.BOM_UTF8) or unicode.count("\ufffd") <= len(unicode) / 4:
        return "utf-8"  # Damaged in places, which decoding will point out.
    scores = {name: _chinese_share(sample, name) for name in ("gb18030", "cp950", "big5hkscs")}
    best = max(scores, key=scores.__getitem__)
    if scores[best] > 0.6 and not _is_korean(sample):
        return best
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) for run in runs if len(run) > 3) < 0.2 * sum(map(len, runs)) and b"\0" not in sample:
        return "cp1252"
    raise source.error("is not text in an encoding that can be detected. Name it with --encoding, as in cp1251.")


def _chinese_share(sample: bytes, encoding: str) -> float:
    """The share of non-ASCII characters that are usual punctuation, or common hanzi next to other hanzi."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(sample)
    except UnicodeError:
        return 0.0
    runs = re.findall(r"[^\x00-\x7f]+", text)[:2000]
    likely = sum(char in _PUNCTUATION or (len(run) > 1) * _commonness(char, encoding) for run in runs for char in run)
    return likely / max(1, sum(map(len, runs)))


def _is_korean(sample: bytes) -> bool:
    """Korean has the codes of common hanzi, but no Chinese text keeps to those codes and spaces its words."""
    text = sample.decode("cp949", "ignore")
    letters = {char for char in set(text) if char.isalpha() and not char.isascii()}
    return (
        len(letters) > 12 and all("가" <= char <= "힣" for char in letters) and bool(re.search("[가-힣] [가-힣]", text))
    )


def _commonness(char: str, encoding: str) -> float:
    """1 for a character in the first level of the encoding's own standard; less if only in the other's."""
    simplified = b"\xb0" <= char.encode("gb2312", "ignore") < b"\xd8"
    traditional = b"\xa4" <= char.encode("big5", "ignore") < b"\xc6\x7f"
    own, other = (simplified, traditional) if encoding == "gb18030" else (traditional, simplified)
    return max(own, 0.9 * other)
