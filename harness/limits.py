"""Size limits, each well above real use. docs/limits.md lists them for users."""

MB = 1024 * 1024

INPUT_FILE_BYTES = 8 * MB  # a definition, fixture, settings, judges, steering or evals file
YAML_DEPTH = 64
YAML_NODES = 200_000  # with aliases expanded
TRIALS = 1_000
TURNS = 100  # of one conversation
FOLDER_BYTES = 128 * MB  # a skill, or the files attached to a task
FOLDER_FILES = 20_000
SEARCHED_FOLDERS = 20_000  # looked through for skills
LINKED_DOCUMENTS = 1_000  # outside one skill, whose own links are followed
TABLE_BYTES = 64 * MB  # ratings or labels

OUTPUT_BYTES = 16 * MB  # what one call may print
STDERR_BYTES = 64 * 1024  # the end of it is kept
TRACE_DEPTH = 200  # sub-agents within sub-agents
EVENT_DEPTH = 100  # of one value; whatever is read must also survive being redacted, hashed and stored
TRACE_FILE_BYTES = 256 * MB  # one file given to ingest

CHANGED_FILE_BYTES = 8 * MB  # one file that an agent left
CHANGED_BYTES = 64 * MB
CHANGED_FILES = 5_000
WORKSPACE_ENTRIES = 500_000

DOCUMENT_BYTES = 64 * MB  # a document or picture that a judge is to see
DOCUMENT_UNPACKED_BYTES = 256 * MB
DOCUMENT_MEMORY_BYTES = 1024 * MB
DOCUMENT_SECONDS = 30  # of processor time, so that a busy machine reads the same
DOCUMENT_CHARS = 500_000
JUDGED_INPUT_FILES = 200  # of one task, shown to a judge; the rest are counted
JUDGED_DOCUMENTS = 50  # opened for one judgment
JUDGED_PICTURES = 20  # attached to one judgment

RECORD_BYTES = 256 * MB
BUNDLE_BYTES = 2048 * MB  # unpacked
BUNDLE_FILES = 500_000
