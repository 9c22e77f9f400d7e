"""The crash model: which files a crash could leave behind, given the file operations that an app made.

The model does no I/O and reads no clock. docs/crash-model.md gives its rules to users.

The terms
---------
An *operation* is one recorded change or fsync (`operations.py`). A *history* is the files at the start of a run and the
run's operations in order (`history.py`). A *crash point* is the moment before an operation, or the end of the run. An
*image* is every file and folder of the sandbox at one moment (`image.py`). A *state* is an image that a crash could
leave at one crash point, together with how much output the app had printed by then.

What a crash can lose
---------------------
A kill loses nothing that was written, because the kernel still has it. A power cut can lose whatever was not synced:

1. A file's content is safe as of the file's last fsync. Each 512-byte sector holds what it held at some moment since
   then, and the size reaches the disk separately from the data (`landing.py`).
2. A folder's names are safe as of the folder's last fsync. Changes to one name reach the disk in order, changes to
   different names in any order, and a rename as a whole (`undoing.py`).
3. Syncing a file does not sync its name, and syncing a folder does not sync the files in it.
4. Permissions, owners, extended attributes and times are never lost.

How the states are found
------------------------
`history.walk` applies the operations one by one to a `filesystem.Model`, which remembers the changes that are not yet
synced. At each crash point, each fault in `sweep/faults/` asks the model for some images. The rules allow far too many
images to try, so `orders.py` chooses those that reveal ordering bugs. `allowed.py` answers the opposite question,
whether the rules allow a given image, and that is how the model is compared with real file systems.

A sweep holds thousands of images at once. That is cheap because images and file contents are immutable and share their
unchanged parts (`trie.py`), and because the bytes themselves are kept once, in a `content.Store`.

Three more rules complete the model. `sync` and `syncfs` cover everything. A file that is moved in from outside the
sandbox is as synced as it was there. A rename within one folder never leaves the file under neither name.
"""
