"""Sending a sweep to a cluster, where it runs as a Ray job.

The client and the head may have different releases, so what passes between them is a wire format.
None of the following may be renamed, and a field that is added needs a default:

- The upload: order.yaml, which holds the fields of `Submission`, and the folder inputs/.
- The zip file for `ray submit`: the upload, errand.json with the fields of `JobAction`, and a
  __main__.py that calls `sweeps.submission.launcher.receive`.
- The job: its command, which runs `sweeps.submission.entry`, and its metadata.
- The lines of output that a client reads: the launcher's two markers, and those that start with
  "Head: ", "Folder: ", "Cluster: ", "Error: " or a count of trials.

Users' copies of docker/compose.yaml run `sweeps.submission.first_use`, so it keeps its path too.
"""
