"""One module for each `cxr-screen` command.

Each has `add_arguments(parser)`, and `run(arguments, settings)`, which gives the exit status.
Only the command that was typed is imported.
"""

COMMANDS = {
    "serve": "run the HTTP service",
    "screen": "screen files and folders",
    "compare": "give the change in the CTR between two films of one patient",
    "validate": "measure it on your own labelled films, and tune its thresholds",
    "forward": "pass an Orthanc gateway's films to the service, with retries",
    "trace": "give the hash that the log has in place of an accession number or UID",
    "doctor": "report the device, node placement, agreement and timings",
}
