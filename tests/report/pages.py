"""Reading a page's data, and its print."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest


def page_data(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text("utf-8"), re.S)[1])


def table(out, name):
    return pd.read_parquet(out / f"{name}.parquet")


def printed_pages(pdf):
    """The text of each page, with its white space made single spaces. What lies beyond the paper is not there."""
    if shutil.which("pdftotext") is None:
        pytest.skip("needs pdftotext, from poppler")
    text = subprocess.run(
        ["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout.decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]
