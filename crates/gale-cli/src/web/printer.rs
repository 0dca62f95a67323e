//! Prints the pieces of several logs as lines that each say whose they are.

use std::io::{self, Write};

pub struct Printer<W> {
    out: W,
    /// A terminal would act on the control characters in a log.
    is_terminal: bool,
    /// The label of the line that has not been finished.
    open_line: Option<String>,
}

impl<W: Write> Printer<W> {
    pub fn new(out: W, is_terminal: bool) -> Self {
        Self { out, is_terminal, open_line: None }
    }

    pub fn print(&mut self, label: &str, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.open_line.as_deref() != Some(label) {
                self.end_line()?;
                self.out.write_all(label.as_bytes())?;
            }
            if self.is_terminal {
                let acts = |c: char| c.is_control() && !"\t\n".contains(c);
                self.out.write_all(
                    String::from_utf8_lossy(piece).replace("\r\n", "\n").replace(acts, "\u{fffd}").as_bytes(),
                )?;
            } else {
                self.out.write_all(piece)?;
            }
            self.open_line = (!piece.ends_with(b"\n")).then(|| label.to_owned());
        }
        self.out.flush()
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        if self.open_line.take().is_some() { self.out.write_all(b"\n") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_keep_their_labels_and_cannot_steer_a_terminal() {
        let mut printer = Printer::new(Vec::new(), true);
        for (label, piece) in [("a ", "one\r\ntw"), ("a ", "o\nthr"), ("b ", "\x1b[2J\n"), ("a ", "ee\n")] {
            printer.print(label, piece.as_bytes()).unwrap();
        }
        assert_eq!(String::from_utf8(printer.out).unwrap(), "a one\na two\na thr\nb \u{fffd}[2J\na ee\n");
    }
}
