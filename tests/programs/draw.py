#!/usr/bin/env python3
"""Prints a seeded script of random transfers for observe. Sizes suit a threshold of 64 KiB and windows of 256 KiB."""

import argparse
import random
from typing import TypeVar

T = TypeVar("T")
Words = dict[str, object]
KIB = 1024
OBJECT_SIZES = [0, 100, 64 * KIB - 1, 64 * KIB, 256 * KIB, 256 * KIB + 1, 700_001, 1024 * KIB, 1_500_000, 3072 * KIB]
OBJECT_WEIGHTS = [1, 1, 1, 1, 2, 2, 4, 4, 4, 3]


class Drawer:
    def __init__(self, seed: int, new_libcurl: bool, names: int) -> None:
        self.dice = random.Random(seed)
        self.new_libcurl = new_libcurl
        self.names = names
        self.uploads = 0

    def chance(self, percent: int) -> bool:
        return self.dice.randrange(100) < percent

    def pick(self, *choices: T) -> T:
        return self.dice.choice(choices)

    def sometimes(self, words: Words, percent: int, name: str, *choices: object) -> None:
        if self.chance(percent):
            words[name] = self.pick(*choices)

    def driver(self) -> str:
        newer = ["waitfds", "notify"] if self.new_libcurl else []
        return self.pick("easy", "easy", "easy", "poll", "wait", "select", "epoll", "epoll", *newer)

    def add_range(self, words: Words, size: int) -> int:
        """Returns how many bytes the range selects."""
        first = self.pick(0, min(1, size), self.dice.randrange(size // 2 + 1), self.dice.randrange(size + 1))
        last = self.pick(max(size - 1, first), self.dice.randint(first, size), size + 500_000)
        spellings = ["header", "unsigned-header", "option"]
        if self.chance(75):
            words["range"] = f"{first}-{last}"
        elif self.chance(70):
            words["range"], last = f"{first}-", size
            spellings += ["resume"] * 2
        else:
            words["range"], last = f"-{size - first + 1}", size
        words["range_by"] = self.pick(*spellings)
        return min(last + 1, size) - first

    def download(self) -> tuple[Words, int]:
        size = self.dice.choices(OBJECT_SIZES, OBJECT_WEIGHTS)[0]
        words: Words = {"op": "get", "size": size}
        length = self.add_range(words, size) if self.chance(60) else size
        if self.chance(30):
            words.update(seed=2, checksum="crc32c", header="x-amz-checksum-mode:~ENABLED")
        elif self.chance(15):
            condition = self.pick('if-match:~"0"', 'if-none-match:~"0"', "if-none-match:~*")
            words["header"] = condition
        if self.chance(4):
            words.update(key="missing", before="absent")
        if self.chance(3):
            words["op"], length = "head", 0
        self.sometimes(words, 15, "query", "x-id=GetObject", "response-content-type=text%2Fplain")
        self.sometimes(words, 20, "payload", "hash")
        self.sometimes(words, 10, "decode", 1)
        self.sometimes(words, 10, "filetime", 1)
        self.sometimes(words, 4, "max_size", 300 * KIB, 8192 * KIB)
        return words, length

    def add_integrity(self, words: Words) -> None:
        self.sometimes(words, 55, "payload", "hash", "chunked")
        if words.get("payload") == "chunked":
            words["checksum"] = self.pick("crc64nvme", "crc64nvme", "crc32", "crc32c", "sha256")
        else:
            self.sometimes(words, 20, "checksum", "crc64nvme", "crc32", "crc32c", "sha256")
            self.sometimes(words, 10, "md5", 1)
        if words.keys() & {"payload", "checksum", "md5"}:
            self.sometimes(words, 6, "corrupt", 1)

    def upload(self) -> tuple[Words, int]:
        size = self.pick(self.dice.choice(OBJECT_SIZES[1:]), self.dice.randint(64 * KIB, 1536 * KIB))
        self.uploads += 1
        words: Words = {"op": self.pick("put", "put", "part"), "size": size, "seed": self.uploads}
        self.add_integrity(words)
        self.sometimes(words, 35, "body", "file", "fields", "copied-fields")
        if "fields" in str(words.get("body")):
            self.sometimes(words, 50, "size_by", "long")
        else:
            unsized = ["none"] * (3 if words.get("payload") == "chunked" else 0)
            self.sometimes(words, 60, "size_by", "long", "header", *unsized)
            self.sometimes(words, 40, "seek", "works", "fails")
        if words.get("size_by") != "none":
            self.sometimes(words, 20, "sign_length", 1)
        self.sometimes(words, 25, "read_step", 1000, 4096, 50_001)
        self.sometimes(words, 25, "expect", 0)
        self.sometimes(words, 30, "before", "old")
        headers = ["x-amz-meta-colour:~blue", "content-type:~text/plain", "cache-control:~no-cache"]
        self.sometimes(words, 40, "header", *headers)
        return words, size

    def add_request_style(self, words: Words) -> None:
        words["sign"] = self.pick(*["curl"] * 8, *["program"] * 12, "presigned")
        if words["sign"] == "presigned" and "payload" in words:
            words["sign"] = "program"
        if self.names and self.chance(60):
            words.update(name=f"e{self.dice.randrange(self.names)}.test", route="connect-to")
        self.sometimes(words, 20, "url_by", "curlu")
        self.sometimes(words, 15, "custom", 1)
        self.sometimes(words, 15, "fail", 1)
        self.sometimes(words, 25, "follow", 1)
        self.sometimes(words, 15, "buffer", 1024, 128 * KIB, 512 * KIB)
        self.sometimes(words, 15, "timeout_ms", 60_000)
        self.sometimes(words, 15, "low_speed_s", 30)
        self.sometimes(words, 10, "share", 1)
        if self.chance(2):
            words["secret"] = "wrong"
        if words["op"] == "head":
            words.pop("custom", None)

    def add_callbacks(self, words: Words) -> None:
        self.sometimes(words, 35, "headers_to", "nowhere", "write", "body")
        if self.chance(8):
            words.update(write_to="file", headers_to=self.pick("file", "callback", "nowhere"))
        self.sometimes(words, 45, "progress", "xferinfo", "xferinfo", "doubles")
        self.sometimes(words, 30, "debug", 1)

    def add_meddling(self, words: Words, length: int, alone: bool) -> None:
        by_callback = words.get("write_to") != "file" and "body" not in words
        if length < 100_000 or not by_callback or words.keys() & {"corrupt", "secret"}:
            return
        multi = words["driver"] != "easy"
        if self.chance(30) and multi:
            words.update(pause_every=self.pick(50_000, 300_000), pause_by=self.pick("return", "return", "call"))
            # libcurl 7.88 itself reads on through a pause from outside, and joins header lines after one among them.
            self.sometimes(words, 25 * self.new_libcurl, "pause_by", "driver")
        sees_headers = words.get("headers_to", "callback") in ("callback", "write")
        if self.chance(8) and multi and sees_headers and self.new_libcurl:
            words["pause_header"] = self.dice.randrange(2, 6)
        if self.chance(22):
            # While libcurl 7.88 hands over what it kept during a pause, it heeds no abort.
            actions = [] if "pause_every" in words and not self.new_libcurl else ["abort", "abort"]
            # libcurl looks at the write pointer once for all the chunks that it cuts from one buffer.
            actions += [] if words.keys() & {"pause_every", "pause_header", "buffer"} else ["swap"]
            actions += ["remove"] * 2 if multi else []
            actions += ["cleanup", "cleanup-multi"] * 2 if multi and alone and "share" not in words else []
            words.update(midway=self.pick(*actions), at=self.pick(0, self.dice.randrange(length - 20_000)))
        elif self.chance(4) and sees_headers and words["op"] == "get":
            words.update(midway="abort-header", at=self.dice.randrange(4))

    def transfer(self, driver: str, alone: bool) -> Words:
        words, length = self.download() if self.chance(55) else self.upload()
        words["driver"] = driver
        self.add_request_style(words)
        self.add_callbacks(words)
        self.add_meddling(words, length, alone)
        self.sometimes(words, 50, "handle", "reset", "reuse")
        return words

    def group(self) -> list[Words]:
        """Transfers that run at once, or one and its repeat on the same or a duplicated handle."""
        driver = self.driver()
        count = 1 if driver == "easy" else self.pick(1, 1, 2, 5)
        lines = [self.transfer(driver, count == 1) for _ in range(count)]
        for words in lines[:-1]:
            words["with_next"] = 1
        last = lines[-1]
        if last["op"] != "part" and not str(last.get("midway")).startswith(("cleanup", "swap")) and self.chance(15):
            lines.append({"handle": self.pick("again", "duplicate"), "midway": "nothing"})
        return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int, help="about this many transfers")
    parser.add_argument("--new-libcurl", action="store_true", help="also use the calls of libcurl 8.17")
    parser.add_argument("--names", type=int, default=0, help="also reach the server as e0.test, e1.test and so on")
    arguments = parser.parse_args()
    drawer = Drawer(arguments.seed, arguments.new_libcurl, arguments.names)
    lines: list[Words] = []
    while len(lines) < arguments.count:
        lines += drawer.group()
    for words in lines:
        print(" ".join(f"{name}={value}" for name, value in words.items()))


if __name__ == "__main__":
    main()
