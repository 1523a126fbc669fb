//! As the one in Go.

#[inline(never)]
fn planted(start: u64) -> u64 {
    (0..3000).fold(start, |n, i| {
        (!n / (i | 3)).wrapping_mul(0x9e37_79b9_7f4a_7c15) % (n | 1 << 40)
    })
}

#[inline(never)]
fn busy(start: u64) -> u64 {
    (0..1000).fold(start, |n, i| n ^ (n << 1).wrapping_add(i))
}

fn process(record: &[u8], out: &mut weir::Output) -> weir::Result {
    out.emit(busy(planted(record.len() as u64)).to_string());
    Ok(())
}

weir::register!(fn process);
