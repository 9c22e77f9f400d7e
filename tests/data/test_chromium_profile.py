import pytest

from harness.data.chromium_profile import ChromiumProfiles, FileRole

JOT = "home/.config/jot"
ROLES = {
    f"{JOT}/notes.json": FileRole.OWN,
    f"{JOT}/NotesCache/1": FileRole.OWN,
    f"{JOT}/notes/Cache/1": FileRole.OWN,
    f"{JOT}/Default/notes.json": FileRole.OWN,
    f"{JOT}/notes/LOG": FileRole.OWN,
    f"{JOT}/databases/notes.db": FileRole.OWN,
    "home/.config/other/Preferences": FileRole.OWN,
    "tmp/draft": FileRole.OWN,
    "tmp/Cache": FileRole.OWN,
    f"{JOT}/IndexedDB/file__0.indexeddb.leveldb/000003.log": FileRole.PAGE_STORAGE,
    f"{JOT}/WebStorage/2/IndexedDB/indexeddb.leveldb/CURRENT": FileRole.PAGE_STORAGE,
    f"{JOT}/Partitions/work/Local Storage/leveldb/000003.log": FileRole.PAGE_STORAGE,
    f"{JOT}/Cookies": FileRole.PAGE_STORAGE,
    "data/browser/Default/Local Storage/leveldb/000003.log": FileRole.PAGE_STORAGE,
    f"{JOT}/GPUCache/data_1": FileRole.HOUSEKEEPING,
    f"{JOT}/Cache/Cache_Data/index": FileRole.HOUSEKEEPING,
    f"{JOT}/Local Storage/leveldb/LOG": FileRole.HOUSEKEEPING,
    f"{JOT}/WebStorage/QuotaManager-journal": FileRole.HOUSEKEEPING,
    "data/browser/Local State": FileRole.HOUSEKEEPING,
    "data/browser/Default/Favicons": FileRole.HOUSEKEEPING,
    "home/.pki/nssdb/cert9.db": FileRole.HOUSEKEEPING,
    "tmp/.org.chromium.Chromium.aB3dEf": FileRole.HOUSEKEEPING,
}


@pytest.mark.parametrize("path", ROLES)
def test_only_what_the_format_names_is_chromiums(path):
    assert ChromiumProfiles(ROLES).role(path) is ROLES[path]


def test_without_a_profile_every_file_is_the_apps_own():
    paths = ["data/Cache/a", "data/Preferences", "data/Cookies", "home/.pki/nssdb/cert9.db"]
    assert {ChromiumProfiles(paths).role(path) for path in paths} == {FileRole.OWN}
