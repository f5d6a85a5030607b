"""The numbers of the ELF specification that buildaudit needs, under their usual names."""

ELF_MAGIC = b"\x7fELF"

ET_REL, ET_EXEC, ET_DYN, ET_CORE = 1, 2, 3, 4

EM_X86_64, EM_AARCH64, EM_CUDA, EM_AMDGPU = 62, 183, 190, 224
NOT_CPUS = (0, 205, 247, EM_CUDA, EM_AMDGPU)  # none, Intel GPUs, eBPF
MACHINE_NAMES = {
    2: "sparc",
    3: "x86",
    8: "mips",
    20: "powerpc",
    21: "powerpc64",
    22: "s390",
    40: "arm",
    43: "sparc64",
    EM_X86_64: "x86-64",
    EM_AARCH64: "aarch64",
    243: "riscv",
    258: "loongarch",
}

SHT_NULL, SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA = 0, 1, 2, 3, 4
SHT_DYNAMIC, SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM, SHT_SYMTAB_SHNDX = 6, 7, 8, 9, 11, 18
CUDA_NOBITS_TYPES = (0x70000007, 0x70000009, 0x7000000A, 0x70000015)  # a cubin's memory spaces
SHF_ALLOC, SHF_EXECINSTR, SHF_GROUP, SHF_COMPRESSED = 0x2, 0x4, 0x200, 0x800
SHN_UNDEF, SHN_LORESERVE, SHN_XINDEX = 0, 0xFF00, 0xFFFF

PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_GNU_EH_FRAME = 1, 2, 3, 4, 0x6474E550
PF_X = 0x1
PN_XNUM = 0xFFFF

STT_NOTYPE, STT_FUNC, STT_SECTION, STT_FILE, STT_GNU_IFUNC = 0, 2, 3, 4, 10
STB_LOCAL, STB_GLOBAL = 0, 1

DT_NULL = 0
DYNAMIC_TAGS = {1: "DT_NEEDED", 14: "DT_SONAME", 0x6FFFFFFB: "DT_FLAGS_1"}
DF_1_PIE = 0x8000000

NT_GNU_BUILD_ID = 3
ELFCOMPRESS_ZLIB, ELFCOMPRESS_ZSTD = 1, 2

# `split` marks the debug file of a build that had no DWARF, to tell it from one that lost it.
NAMES_ONLY_SECTION = ".buildaudit.names_only"
