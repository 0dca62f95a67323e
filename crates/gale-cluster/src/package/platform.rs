//! What an executable runs on, read from its first bytes.

/// How much of a file [`executable_platform`] looks at.
pub const HEAD_BYTES: u64 = 20;

/// The platform of this process, as `<architecture>-<system>`.
pub fn this_platform() -> String {
    format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS)
}

/// Whether a file that starts with these bytes is a jar, or another zip file.
pub fn is_jar(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04")
}

/// The platform of the Linux executable that starts with `head`, or else what the file is, in words.
pub fn executable_platform(head: &[u8]) -> Result<String, &'static str> {
    match *head {
        [0x7f, b'E', b'L', b'F', class, order, _, abi, _, _, _, _, _, _, _, _, _, _, first, second, ..] => {
            // System V, which most Linux programs claim, and GNU.
            if !matches!(abi, 0 | 3) {
                return Err("a program for another system than Linux");
            }
            let machine = if order == 2 { [first, second] } else { [second, first] };
            let architecture = match (u16::from_be_bytes(machine), class == 2) {
                (3, false) => "x86",
                (21, true) => "powerpc64",
                (22, true) => "s390x",
                (40, false) => "arm",
                (62, true) => "x86_64",
                (183, true) => "aarch64",
                (243, true) => "riscv64",
                (258, true) => "loongarch64",
                _ => return Err("a program for a processor that Gale does not know"),
            };
            Ok(format!("{architecture}-linux"))
        }
        [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] => Err("a macOS program"),
        [b'M', b'Z', ..] => Err("a Windows program"),
        _ if is_jar(head) => Err("a jar or zip file"),
        [b'#', b'!', ..] => Err("a script"),
        [] => Err("empty"),
        _ => Err("of an unknown kind"),
    }
}
