"""Keeps the interpreter, its extension modules and their libraries busy, OpenSSL's assembly among them."""
import decimal
import hashlib
import json
import re
import sys
import time
import zlib

while time.process_time() < float(sys.argv[1]):
    text = json.dumps([{"n": str(decimal.Decimal(i).sqrt())} for i in range(500)])
    packed = zlib.compress(re.sub(r"\d\d", "x", text).encode())
    hashlib.sha256(packed * 500).digest()
    hashlib.sha512(packed * 500).digest()
