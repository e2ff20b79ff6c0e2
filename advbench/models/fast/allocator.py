"""Tuning glibc's allocator and Python's garbage collector for a process that runs models all day."""

import ctypes
import gc
import mmap
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MADV_PAGEOUT = 21
# Python's default is 700 or 2,000. A full collection then comes after two million objects at the earliest.
_OBJECTS_PER_COLLECTION = 20_000


def tune_memory() -> None:
    """Keep freed memory for the next tensor, which would otherwise pay for its page faults, and collect seldom.

    A full collection walks all that torch and transformers have imported, and a search makes objects by the million.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def return_freed_memory() -> None:
    """Give the gaps in the heap back to the system. They seldom fit tensors of new shapes, so it would keep growing."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def page_out(address: int, size: int) -> None:
    """Take `size` bytes of a mapped file, from `address`, out of memory. Whatever is read again is loaded again."""
    if platform.libc_ver()[0] == "glibc":
        start = address - address % mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), _MADV_PAGEOUT)
