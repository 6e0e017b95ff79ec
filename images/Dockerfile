# The Claude dev image. `tmux-claude image build` builds it; by hand, the context is the package's root folder.
ARG BASE_IMAGE=node:22-bookworm-slim
FROM ${BASE_IMAGE}

ARG NPM_REGISTRY=
# To trust a ca-bundle.pem that lies in the context, set this to /opt/tmux-claude/ca-bundle.pem.
ARG CA_BUNDLE=

USER root
# The brackets make the bundle optional.
COPY setup-scripts/claude-dev-setup.sh ca-bundle.pe[m] /opt/tmux-claude/
RUN bash /opt/tmux-claude/claude-dev-setup.sh --npm-registry "$NPM_REGISTRY" --ca-bundle "$CA_BUNDLE" \
  && rm -rf /var/lib/apt/lists/*

ENV LANG=C.UTF-8 \
  DISABLE_AUTOUPDATER=1 \
  NODE_EXTRA_CA_CERTS=${CA_BUNDLE:-$NODE_EXTRA_CA_CERTS}
USER claude
WORKDIR /home/claude
CMD ["bash"]
