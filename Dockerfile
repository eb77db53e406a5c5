# Any Debian or Ubuntu image with Python 3.11 or newer as python3, its venv module and CA certificates.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN apt-get update && apt-get install --yes --no-install-recommends tini
RUN python3 -m venv /opt/levbag
WORKDIR /source

# Dependencies come first, so that a change to the code reuses their layer.
# For an index of your own, pass --secret id=pip,src=pip.conf: it stays out of the image.
COPY pyproject.toml requirements.lock ./
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    python3 -c 'import sys, tomllib; project = tomllib.load(sys.stdin.buffer)["project"]; print(*project["dependencies"], *project["optional-dependencies"]["aws"], sep="\n")' \
        < pyproject.toml > dependencies.txt \
    && /opt/levbag/bin/pip install --constraint requirements.lock --requirement dependencies.txt

COPY README.md LICENSE ./
COPY levbag_core levbag_core
COPY daemon daemon
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    /opt/levbag/bin/pip install --no-deps . \
    && /opt/levbag/bin/pip uninstall --yes pip setuptools

# Learning a few rows leaves the compiled learners beside the package, so that no start compiles.
COPY deploy/image/levbag /usr/local/bin/levbag
RUN levbag evaluate 'SEA(50)' --limit 100 --set experts=all \
    && levbag evaluate 'SEA(50)' --limit 100 --set experts=network \
    && levbag evaluate 'SEA(50)' --limit 100 --learner regularized-boosting \
    && chmod -R a+rX /opt/levbag

FROM ${BASE}
LABEL org.opencontainers.image.title=levbag org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /opt/levbag /opt/levbag
COPY --from=build /usr/bin/tini /usr/local/bin/levbag /usr/local/bin/
# Group 0 may write too, for platforms that choose the user id themselves.
RUN install -d -o 10001 -g 0 -m 770 /var/lib/levbag
# Code for a CPU that the image has none for is compiled once, onto the volume.
ENV NUMBA_CACHE_DIR=/var/lib/levbag/compiled
USER 10001:10001
WORKDIR /var/lib/levbag
EXPOSE 9464
# As process 1, levbag would never see a SIGTERM that came before its handler was set.
ENTRYPOINT ["tini", "--", "levbag"]
CMD ["run", "--config", "/etc/levbag/levbag.yaml"]
