"""Programs that generate the files of a deployment. They are not part of the levbag package."""
