//! The vector instructions that quick code uses, by their names in Intel's manual.

use super::assembler::Form;

const fn form(prefix: u8, map: u8, opcode: u8) -> Form {
    Form { prefix, map, opcode, is_wide: false, memory_bytes: None }
}

const fn plain(opcode: u8) -> Form {
    form(0, 1, opcode)
}

/// With the prefix `66`, in one of the three maps.
const fn packed(map: u8, opcode: u8) -> Form {
    form(1, map, opcode)
}

const fn of_bytes(bytes: u8, form: Form) -> Form {
    Form { memory_bytes: Some(bytes), ..form }
}

/// What an instruction on floats is for doubles.
pub const fn of_doubles(form: Form) -> Form {
    let opcode = if form.map == VROUNDPS.map { VROUNDPS.opcode + 1 } else { form.opcode };
    Form { prefix: 1, opcode, is_wide: true, ..form }
}

pub const VMOVUPS: Form = plain(0x10);
pub const VMOVUPS_STORE: Form = plain(0x11);
pub const VMOVD: Form = of_bytes(4, packed(1, 0x6E));
pub const VMOVD_STORE: Form = of_bytes(4, packed(1, 0x7E));
pub const VPBROADCASTD: Form = of_bytes(4, packed(2, 0x58));
pub const VPINSRB: Form = packed(3, 0x20);
pub const VPINSRW: Form = packed(1, 0xC4);
pub const VPINSRD: Form = packed(3, 0x22);
/// In AVX-512 these two are `vinserti32x4` and `vextracti32x4`.
pub const VINSERTI128: Form = of_bytes(16, packed(3, 0x38));
pub const VEXTRACTI128: Form = of_bytes(16, packed(3, 0x39));
pub const VPSHUFD: Form = packed(1, 0x70);
pub const VUNPCKLPS: Form = plain(0x14);
pub const VUNPCKHPS: Form = plain(0x15);
pub const VSHUFPS: Form = plain(0xC6);
pub const VPERMD: Form = packed(2, 0x36);
pub const VPACKUSDW: Form = packed(2, 0x2B);
pub const VPMOVZXWD: Form = packed(2, 0x33);

pub const VPADDD: Form = packed(1, 0xFE);
pub const VPSUBD: Form = packed(1, 0xFA);
pub const VPMULLD: Form = packed(2, 0x40);
pub const VPMULUDQ: Form = Form { is_wide: true, ..packed(1, 0xF4) };
pub const VPMADDWD: Form = packed(1, 0xF5);
pub const VPAND: Form = packed(1, 0xDB);
pub const VPANDN: Form = packed(1, 0xDF);
pub const VPOR: Form = packed(1, 0xEB);
pub const VPXOR: Form = packed(1, 0xEF);
pub const VPSLLVD: Form = packed(2, 0x47);
pub const VPSRLVD: Form = packed(2, 0x45);
pub const VPSRAVD: Form = packed(2, 0x46);
/// `vpslld`, `vpsrld` and `vpsrad` by a constant. A number in place of the first operand says which.
pub const SHIFT: Form = packed(1, 0x72);
pub const LEFT: u8 = 6;
pub const RIGHT: u8 = 2;
pub const RIGHT_SIGNED: u8 = 4;
pub const VPMINUD: Form = packed(2, 0x3B);
pub const VPMAXUD: Form = packed(2, 0x3F);
pub const VPMINSD: Form = packed(2, 0x39);
pub const VPMAXSD: Form = packed(2, 0x3D);
pub const VPCMPEQD: Form = packed(1, 0x76);
pub const VPCMPGTD: Form = packed(1, 0x66);

pub const VADDPS: Form = plain(0x58);
pub const VSUBPS: Form = plain(0x5C);
pub const VMULPS: Form = plain(0x59);
pub const VDIVPS: Form = plain(0x5E);
pub const VMINPS: Form = plain(0x5D);
pub const VMAXPS: Form = plain(0x5F);
pub const VSQRTPS: Form = plain(0x51);
pub const VCMPPS: Form = plain(0xC2);
pub const VROUNDPS: Form = packed(3, 0x08);
pub const VFMADD213PS: Form = packed(2, 0xA8);
pub const VFMADD231PS: Form = packed(2, 0xB8);
pub const VCVTDQ2PS: Form = plain(0x5B);
pub const VCVTTPS2DQ: Form = form(2, 1, 0x5B);
pub const VCVTPS2PD: Form = plain(0x5A);
pub const VCVTPD2PS: Form = of_doubles(VCVTPS2PD);
pub const VCVTPH2PS: Form = packed(2, 0x13);
pub const VCVTPS2PH: Form = packed(3, 0x1D);

// AVX2 only.
pub const VBLENDVPS: Form = packed(3, 0x4A);
pub const VPTEST: Form = packed(2, 0x17);
pub const VMOVMSKPS: Form = plain(0x50);

// AVX-512 only. Those on mask registers alone count as having 16 bytes.
pub const VPCMPD: Form = packed(3, 0x1F);
pub const VPCMPUD: Form = packed(3, 0x1E);
pub const VPTESTMD: Form = packed(2, 0x27);
pub const VPMOVM2D: Form = form(2, 2, 0x38);
pub const VPMOVM2Q: Form = Form { is_wide: true, ..VPMOVM2D };
pub const VPTERNLOGD: Form = packed(3, 0x25);
pub const VPMOVDB: Form = of_bytes(16, form(2, 2, 0x31));
pub const VPMOVDW: Form = of_bytes(32, form(2, 2, 0x33));
pub const KORTESTW: Form = plain(0x98);
pub const KMOVW_FROM_GENERAL: Form = plain(0x92);
pub const KMOVW_TO_GENERAL: Form = plain(0x93);
