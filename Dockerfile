FROM python:3.13-slim

RUN useradd --create-home slopestream
USER slopestream
WORKDIR /home/slopestream
ENV PATH=/home/slopestream/venv/bin:$PATH PYTHONUNBUFFERED=1

COPY --chown=slopestream . source
RUN python -m venv venv && pip install --no-cache-dir ./source
# A container on the same kind of processor then starts without compiling.
RUN python -c "from recsys_core.recommender import warm_up; warm_up()"

EXPOSE 8000
ENTRYPOINT ["slopestream"]
CMD ["--help"]
