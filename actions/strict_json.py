from intents.strict_json import MAX_DEPTH, UNSTORABLE, loads

__all__ = ["MAX_DEPTH", "UNSTORABLE", "loads"]
