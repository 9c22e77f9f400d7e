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
    f"{JOT}/Cache/drafts.json": FileRole.OWN,
    f"{JOT}/Cache/Cache_Data/drafts.json": FileRole.OWN,
    f"{JOT}/Cache/notes/index": FileRole.OWN,
    f"{JOT}/GPUCache/drafts.json": FileRole.OWN,
    f"{JOT}/Session Storage/tabs.json": FileRole.OWN,
    f"{JOT}/Dictionaries/my words.txt": FileRole.OWN,
    f"{JOT}/Preferences/keys.json": FileRole.OWN,
    f"{JOT}/Variations.json": FileRole.OWN,
    f"{JOT}/SharedStorage.json": FileRole.OWN,
    "home/.pki/jot.pem": FileRole.OWN,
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
    f"{JOT}/Cache": FileRole.HOUSEKEEPING,
    f"{JOT}/Cache/Cache_Data/todelete_24521e220cf04017_0_1": FileRole.HOUSEKEEPING,
    f"{JOT}/Code Cache/js/index-dir/temp-index": FileRole.HOUSEKEEPING,
    f"{JOT}/Crashpad/pending/0d510dc6-00c6-4904-8f58-e9139cd36c63.dmp": FileRole.HOUSEKEEPING,
    f"{JOT}/Dictionaries/en-US-10-1.bdic": FileRole.HOUSEKEEPING,
    f"{JOT}/Session Storage/000001.dbtmp": FileRole.HOUSEKEEPING,
    f"{JOT}/shared_proto_db/metadata/MANIFEST-000001": FileRole.HOUSEKEEPING,
    f"{JOT}/Service Worker/ScriptCache/2cc80dabc69f58b6_1": FileRole.HOUSEKEEPING,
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
