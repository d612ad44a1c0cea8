"""Where the ``jtemporal`` command starts."""

import gc


def main() -> None:
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    try:
        from jtemporal import cli  # Ctrl-C may come during this import

        cli.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # so that exiting searches none of them


if __name__ == "__main__":
    main()
