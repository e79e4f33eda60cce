"""A Maven repository in a folder."""

import zipfile


def write_tiny_package(repository):
    """The package `test:tiny:1`, whose jar has the Python module `tiny`."""
    folder = repository / "test/tiny/1"
    folder.mkdir(parents=True)
    pom = "<project><groupId>test</groupId><artifactId>tiny</artifactId><version>1</version></project>"
    (folder / "tiny-1.pom").write_text(pom)
    with zipfile.ZipFile(folder / "tiny-1.jar", "w") as jar:
        jar.writestr("tiny.py", "print('from the mirror')")
