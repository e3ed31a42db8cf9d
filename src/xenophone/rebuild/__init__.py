"""Incremental rebuilds and protection of existing outputs. build and outputs document the rules for users.

build         StepBuild: skips a step whose record is up to date, or runs it and writes a new record
outputs       OutputGuard: inspects each file before it is renamed, and preserves what it would replace
guard         guard_output: that guard for a library function that writes an output
shared        guard_shared_directory: that guard for a directory that several runs and users write to
sources       the identities of the inputs that an output was made from
merging       three-way merge of the user's edits into a new model.json, lang.json or lexicon.tsv
backups       backup of an output before one from another source replaces it
call_log      StageRecord: the steps that a stage called, which are checked together
record        BuildRecord: a step's last run, stored in a hidden directory at its output
contents      the files that make up an input, by category
dependencies  implicit dependencies: the files that a step opened, and the installation
digests       content digests, cached by size, times and inode
"""
