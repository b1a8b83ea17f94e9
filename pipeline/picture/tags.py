"""FFmpeg's names for H.273's codes. The first of a code's names is its usual one."""

HLG, PQ = 18, 16
BT2020 = 9

TAGS = {
    "matrix": {
        "gbr": 0,
        "bt709": 1,
        "unknown": 2,
        "fcc": 4,
        "bt470bg": 5,
        "smpte170m": 6,
        "bt601": 6,
        "smpte240m": 7,
        "ycgco": 8,
        "bt2020nc": 9,
        "bt2020": 9,
        "bt2020c": 10,
        "smpte2085": 11,
        "chroma-derived-nc": 12,
        "chroma-derived-c": 13,
        "ictcp": 14,
        "ipt-c2": 15,
    },
    "primaries": {
        "bt709": 1,
        "unknown": 2,
        "bt470m": 4,
        "bt470bg": 5,
        "smpte170m": 6,
        "smpte240m": 7,
        "film": 8,
        "bt2020": 9,
        "smpte428": 10,
        "smpte431": 11,
        "smpte432": 12,
        "jedec-p22": 22,
    },
    "transfer": {
        "bt709": 1,
        "unknown": 2,
        "bt470m": 4,
        "bt470bg": 5,
        "smpte170m": 6,
        "smpte240m": 7,
        "linear": 8,
        "log100": 9,
        "log316": 10,
        "iec61966-2-4": 11,
        "bt1361e": 12,
        "iec61966-2-1": 13,
        "bt2020-10": 14,
        "bt2020-12": 15,
        "smpte2084": PQ,
        "pq": PQ,
        "smpte428": 17,
        "arib-std-b67": HLG,
        "hlg": HLG,
    },
}


def tag_name(kind: str, code: int) -> str:
    return next((name for name, known in TAGS[kind].items() if known == code), str(code))
