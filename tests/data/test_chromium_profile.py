import pytest

from harness.data.chromium_profile import ChromiumProfiles, Role

JOT = "home/.config/jot"
ROLES = {
    f"{JOT}/notes.json": Role.OWN,
    f"{JOT}/NotesCache/1": Role.OWN,
    f"{JOT}/notes/Cache/1": Role.OWN,
    f"{JOT}/notes/LOG": Role.OWN,
    f"{JOT}/databases/notes.db": Role.OWN,
    "home/.config/other/Preferences": Role.OWN,
    "tmp/draft": Role.OWN,
    "tmp/Cache": Role.OWN,
    f"{JOT}/IndexedDB/file__0.indexeddb.leveldb/000003.log": Role.PAGE_STORAGE,
    f"{JOT}/WebStorage/2/IndexedDB/indexeddb.leveldb/CURRENT": Role.PAGE_STORAGE,
    f"{JOT}/Partitions/work/Local Storage/leveldb/000003.log": Role.PAGE_STORAGE,
    f"{JOT}/Cookies": Role.PAGE_STORAGE,
    "data/browser/Default/Local Storage/leveldb/000003.log": Role.PAGE_STORAGE,
    f"{JOT}/GPUCache/data_1": Role.HOUSEKEEPING,
    f"{JOT}/Cache/Cache_Data/index": Role.HOUSEKEEPING,
    f"{JOT}/Local Storage/leveldb/LOG": Role.HOUSEKEEPING,
    f"{JOT}/WebStorage/QuotaManager-journal": Role.HOUSEKEEPING,
    "data/browser/Local State": Role.HOUSEKEEPING,
    "data/browser/Default/Favicons": Role.HOUSEKEEPING,
    "home/.pki/nssdb/cert9.db": Role.HOUSEKEEPING,
    "tmp/.org.chromium.Chromium.aB3dEf": Role.HOUSEKEEPING,
}


@pytest.mark.parametrize("path", ROLES)
def test_only_what_the_format_names_is_chromiums(path):
    assert ChromiumProfiles(ROLES).role(path) is ROLES[path]


def test_without_a_profile_every_file_is_the_apps_own():
    paths = ["data/Cache/a", "data/Preferences", "data/Cookies", "home/.pki/nssdb/cert9.db"]
    assert {ChromiumProfiles(paths).role(path) for path in paths} == {Role.OWN}
