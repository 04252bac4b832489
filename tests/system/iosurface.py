"""A client's own IOSurface, made as an app that also uses Metal would make it."""

import ctypes
import sys

import pytest
from binding import LOADABLE, NOT_LOADABLE

FRAMEWORK = "/System/Library/Frameworks/IOSurface.framework/IOSurface"
UTF8, SINT64 = 0x08000100, 4


class OwnSurface:
    def __init__(self, size, is_global=True):
        if not LOADABLE:
            pytest.skip(NOT_LOADABLE)
        self._library = ctypes.CDLL(FRAMEWORK if sys.platform == "darwin" else "libIOSurface.so")
        callbacks = [
            self._address(f"kCFTypeDictionary{part}CallBacks") for part in ("Key", "Value")
        ]
        properties = self._call("CFDictionaryCreateMutable", 0, 0, *callbacks)
        number = ctypes.c_int64(size)
        values = {
            b"IOSurfaceAllocSize": self._call("CFNumberCreate", 0, SINT64, ctypes.addressof(number))
        }
        if is_global:
            values[b"IOSurfaceIsGlobal"] = ctypes.c_void_p.in_dll(
                self._library, "kCFBooleanTrue"
            ).value
        for name, value in values.items():
            text = ctypes.create_string_buffer(name)
            key = self._call("CFStringCreateWithCString", 0, ctypes.addressof(text), UTF8)
            self._call("CFDictionarySetValue", properties, key, value)
        self._reference = self._call("IOSurfaceCreate", properties)
        self.id = self._call("IOSurfaceGetID", self._reference) & 0xFFFFFFFF

    def write(self, data):
        self._call("IOSurfaceLock", self._reference, 0, 0)
        self.write_unlocked(data)
        self._call("IOSurfaceUnlock", self._reference, 0, 0)

    def write_unlocked(self, data):
        ctypes.memmove(self._call("IOSurfaceGetBaseAddress", self._reference), data, len(data))

    def release(self):
        self._call("CFRelease", self._reference)

    def _address(self, name):
        return ctypes.addressof(ctypes.c_char.in_dll(self._library, name))

    def _call(self, name, *words):
        """Every argument and result here fits a register."""
        function = getattr(self._library, name)
        function.restype = ctypes.c_size_t
        return function(*map(ctypes.c_size_t, words))
